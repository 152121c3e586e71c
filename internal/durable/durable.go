// Package durable writes files and syncs them to disk.
package durable

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Write has fill write a temporary file of mode 0600, and renames that to path, replacing any file
// there. So path never holds part of the content.
func Write(path string, fill func(partial *os.File) error) error {
	partial, err := os.CreateTemp(filepath.Dir(path), ".writ-partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	if err := errors.Join(fill(partial), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	if err := os.Rename(partial.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// Create writes and syncs a file that must not exist yet. If writing fails, it removes the file.
func Create(path string, content []byte, mode os.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
