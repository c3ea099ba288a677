package adminapi

// Started is the line that "serve --json" prints once it takes players.
type Started struct {
	Address           string `json:"address"`
	Admin             string `json:"admin"`
	CertificateSHA256 string `json:"certificate_sha256"`
}
