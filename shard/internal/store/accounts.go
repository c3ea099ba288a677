package store

// Accounts records who has each name and each id.
type Accounts interface{}
