// Package browser tests the reviewer pages in headless Chromium, with sign-in
// through npm's oidc-provider.
//
//	npm ci && go test ./...
//
// The tests need chromium and node on PATH. Without them they skip, or fail if CI
// is true. With -screenshots DIR they also save a picture of every page.
package browser
