package worldmesh_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// aliased are the internal types that a user can name, through region.ID, region.Tick and handoff.Region.
var aliased = []string{"internal/base/ident.ID", "internal/base/ident.Tick", "internal/world/grid.RegionID"}

func isInternal(pkg string) bool { return slices.Contains(strings.Split(pkg, "/"), "internal") }

func TestNoExportMentionsAnInternalType(t *testing.T) {
	var public []string
	for pkg := range readImports(t) {
		if !isInternal(pkg) && pkg != "cmd/worldmesh" {
			public = append(public, module+pkg)
		}
	}
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)
	list.Stderr = t.Output()
	listed, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		pkg, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[pkg] = file
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(pkg string) (io.ReadCloser, error) { return os.Open(compiled[pkg]) })
	check := apiCheck{t, map[*types.Named]bool{}}
	for _, path := range public {
		pkg, err := loader.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			check.object(pkg.Name(), pkg.Scope().Lookup(name))
		}
	}
}

// apiCheck follows all that a user can reach from an exported name.
type apiCheck struct {
	t    *testing.T
	seen map[*types.Named]bool
}

func (c apiCheck) object(from string, o types.Object) {
	if field, ok := o.(*types.Var); o.Exported() || ok && field.Embedded() {
		c.visit(from+"."+o.Name(), o.Type())
	}
}

func (c apiCheck) visit(from string, typ types.Type) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		c.named(from, typ)
	case *types.Map:
		c.visit(from, typ.Key())
		c.visit(from, typ.Elem())
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		c.visit(from, typ.Elem())
	case *types.Struct:
		for field := range typ.Fields() {
			c.object(from, field)
		}
	case *types.Interface:
		for method := range typ.Methods() {
			c.object(from, method)
		}
	case *types.TypeParam:
		c.visit(from, typ.Constraint())
	case *types.Signature:
		for _, v := range slices.AppendSeq(slices.Collect(typ.Params().Variables()), typ.Results().Variables()) {
			c.visit(from, v.Type())
		}
	}
}

func (c apiCheck) named(from string, typ *types.Named) {
	for argument := range typ.TypeArgs().Types() {
		c.visit(from, argument)
	}
	if typ = typ.Origin(); typ.Obj().Pkg() == nil {
		return
	}
	pkg, ours := strings.CutPrefix(typ.Obj().Pkg().Path(), module)
	if name := pkg + "." + typ.Obj().Name(); ours && isInternal(pkg) && !slices.Contains(aliased, name) {
		c.t.Errorf("%s mentions %s, which no user can name", from, name)
	} else if ours && !c.seen[typ] {
		c.seen[typ] = true
		c.visit(from, typ.Underlying())
		for method := range typ.Methods() {
			c.object(from, method)
		}
	}
}
