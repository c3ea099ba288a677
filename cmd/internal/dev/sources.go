package dev

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cli"
)

const (
	// Files are polled, since notifications do not cross into containers and shared folders.
	pollEvery = 100 * time.Millisecond
	// settleTime is how long files must stay the same to count as saved: editors and git write in several steps.
	settleTime = 30 * time.Millisecond
	// listEvery is how often a build that has failed looks for packages that it lacked.
	listEvery = time.Second
)

// stamp tells the versions of a file apart. It is zero for one that is missing.
type stamp struct{ modified, size int64 }

type stamps map[string]stamp

func stampAll(paths []string) stamps {
	all := make(stamps, len(paths))
	for _, path := range paths {
		all[path] = stamp{}
		if info, err := os.Stat(path); err == nil {
			all[path] = stamp{info.ModTime().UnixNano(), info.Size()}
		}
	}
	return all
}

func (s stamps) paths() []string { return slices.Collect(maps.Keys(s)) }

// sources are the files that a build reads, but for those of downloaded modules. Only one goroutine may use them.
type sources struct {
	pkg, config string
	// A change of a folder may be a new source, or only an editor's backup.
	files, folders stamps
	listed         time.Time
}

func newSources(pkg, config string) *sources { return &sources{pkg: pkg, config: config} }

// remember notes the sources as they are now. Call it before the build, so that no save during it is missed.
func (s *sources) remember(ctx context.Context) {
	files, folders := s.list(ctx)
	s.files, s.folders, s.listed = stampAll(files), stampAll(folders), time.Now()
}

// changed reports whether a source was saved, added or removed since remember.
func (s *sources) changed(ctx context.Context, built bool) bool {
	before := s.files
	now := stampAll(before.paths())
	if maps.Equal(now, before) {
		if maps.Equal(stampAll(s.folders.paths()), s.folders) && (built || time.Since(s.listed) < listEvery) {
			return false
		}
		s.remember(ctx)
		now = s.files
	}
	if maps.Equal(now, before) {
		return false
	}
	for !maps.Equal(now, before) && cli.Pause(ctx, settleTime) {
		before, now = now, stampAll(now.paths())
	}
	return true
}

// listedPackage has the fields of "go list" that name files.
type listedPackage struct {
	Dir    string
	Module *struct {
		Main    bool
		GoMod   string
		Replace *struct{ Version string }
	}
	GoFiles, InvalidGoFiles, IgnoredGoFiles, CgoFiles, CFiles, HFiles, SFiles, EmbedFiles []string
}

const listedFields = "Dir,Module,GoFiles,InvalidGoFiles,IgnoredGoFiles,CgoFiles,CFiles,HFiles,SFiles,EmbedFiles"

func (p *listedPackage) isLocal() bool {
	return p.Module != nil && (p.Module.Main || p.Module.Replace != nil && p.Module.Replace.Version == "")
}

func (s *sources) list(ctx context.Context) (files, folders []string) {
	out, err := runGo(ctx, "list", "-e", "-deps", "-json="+listedFields, s.pkg)
	if err != nil { // as when go.mod is half written, which the build reports
		return s.files.paths(), s.folders.paths()
	}
	if s.config != "" {
		files = append(files, s.config)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); ; {
		var p listedPackage
		if decoder.Decode(&p) != nil {
			return files, folders
		} else if !p.isLocal() {
			continue
		}
		files = append(files, p.Module.GoMod, filepath.Join(filepath.Dir(p.Module.GoMod), "go.sum"))
		for _, name := range slices.Concat(p.GoFiles, p.InvalidGoFiles, p.IgnoredGoFiles, p.CgoFiles, p.CFiles, p.HFiles, p.SFiles, p.EmbedFiles) {
			path := filepath.Join(p.Dir, name)
			files, folders = append(files, path), append(folders, filepath.Dir(path))
		}
	}
}
