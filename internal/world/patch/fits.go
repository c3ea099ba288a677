package patch

import "github.com/worldmesh/worldmesh/internal/base/schema"

// Fits returns why a value in the stored form is not one of a type, or nil. Unlike Load it migrates nothing,
// and refuses every field that the type lacks.
func (t Target) Fits(of *schema.Type, value any) error {
	plain, err := t.plain(of, clone(value), Source{})
	if err != nil {
		return err
	}
	data, err := of.AppendValue(nil, plain, true)
	if err != nil {
		return err
	}
	return of.Check(data)
}
