package bundle

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/writ/writ/internal/datafile"
	"github.com/writ/writ/internal/layout"
)

// collect returns the files of a release, in the form that is signed.
func collect(source fs.FS, release Release) (map[string][]byte, error) {
	files := map[string][]byte{manifestFile: []byte("{}")}
	for file, err := range layout.Files(source) {
		switch {
		case err != nil:
		case file.Kind == layout.KindData:
			err = addData(files, file)
		case file.Kind == layout.KindManifest || !isTest(file):
			files[file.Name] = file.Text
		}
		if err != nil {
			return nil, refusedFile(err)
		}
	}
	var err error
	files[manifestFile], err = releaseManifest(files[manifestFile], release)
	return files, refusedFile(err)
}

// addData turns YAML into JSON, in which OPA rounds no number.
func addData(files map[string][]byte, file layout.File) (err error) {
	if datafile.IsYAML(file.Name, file.Text) {
		value, err := datafile.Parse(file.Name, file.Text)
		if err != nil {
			return err
		}
		if file.Text, err = json.Marshal(value); err != nil {
			return err
		}
	}
	// Files come in order, so a data.json in this folder has been seen.
	name := path.Join(path.Dir(file.Name), "data.json")
	if files[name] != nil {
		name = file.Name
	}
	files[name], err = canonical(file.Name, file.Text)
	return err
}

func isTest(file layout.File) bool {
	packagePath := ""
	if module, err := ast.ParseModule(file.Name, string(file.Text)); err == nil && module != nil {
		packagePath = module.Package.Path.String()
	}
	return layout.IsTest(file.Name, packagePath)
}

// releaseManifest returns the canonical manifest with the release's details in it.
func releaseManifest(manifest []byte, release Release) ([]byte, error) {
	m, err := layout.ParseManifest(manifest)
	if err != nil {
		return nil, err
	}
	m.Name, m.Revision = cmp.Or(release.Name, m.Name), cmp.Or(release.Revision, m.Revision)
	if !release.Expires.IsZero() {
		m.Expires = release.Expires
	}
	if manifest, err = m.Stamp(release.Sequence); err != nil {
		return nil, err
	}
	return canonical(manifestFile, manifest)
}
