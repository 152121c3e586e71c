package plugin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/open-policy-agent/opa/v1/plugins/rest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/writ/writ/bundle"
)

// OPA's own OCI downloader copies every layer to disk, whatever its size, and
// unpacks the bundle before anything has verified it. So only its credentials are used.

const maxManifestBytes = 4 << 20

func isRegistry(client rest.Client) bool { return strings.EqualFold(client.Config().Type, "oci") }

// repositoryOf reads a resource as OPA does: the service's URL decides the host.
func repositoryOf(client rest.Client, resource string) (*remote.Repository, error) {
	reference, err := registry.ParseReference(resource)
	if err != nil {
		return nil, fmt.Errorf("bundle.resource must have the form registry.example.com/team/policy:tag: %w", err)
	}
	address, err := url.Parse(client.Config().URL)
	if err != nil || address.Host == "" {
		return nil, fmt.Errorf("services.%s.url must have the form https://registry.example.com", client.Service())
	}
	reference.Registry = address.Host
	return &remote.Repository{Reference: reference, PlainHTTP: address.Scheme == "http", MaxMetadataBytes: maxManifestBytes}, nil
}

// pull answers as a bundle server would, with the manifest's digest as the ETag.
func pull(ctx context.Context, client rest.Client, resource, etag string) (*http.Response, error) {
	repository, err := repositoryOf(client, resource)
	if err != nil {
		return nil, err
	}
	config := client.Config()
	credentials, err := config.AuthPlugin(client.AuthPluginLookup())
	if err != nil {
		return nil, err
	}
	base, err := credentials.NewClient(*config)
	if err != nil {
		return nil, err
	}
	defer base.CloseIdleConnections()
	transport := registryTransport{repository.Reference.Registry, config.Headers, credentials, cmp.Or(base.Transport, http.DefaultTransport)}
	repository.Client = &auth.Client{Client: &http.Client{Transport: transport}, Cache: auth.NewCache()}

	manifest, err := repository.Resolve(ctx, repository.Reference.ReferenceOrDefault())
	if err == nil && manifest.Digest.String() == etag {
		return &http.Response{StatusCode: http.StatusNotModified, Body: http.NoBody}, nil
	}
	var archive []byte
	if err == nil {
		archive, err = fetchArchive(ctx, repository, manifest, true)
	}
	// This error quotes its address, which after a redirect may hold a signature.
	if refused, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		err = fmt.Errorf("the registry answered %d %s for %s", refused.StatusCode, http.StatusText(refused.StatusCode), repository.Reference)
	}
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		err = fmt.Errorf("the registry refused the credentials in services.%s, or there are none", client.Service())
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Etag": {manifest.Digest.String()}}, Body: io.NopCloser(bytes.NewReader(archive))}, nil
}

// fetchArchive returns the bundle of a manifest, or of the first one in an index.
func fetchArchive(ctx context.Context, repository *remote.Repository, descriptor ocispec.Descriptor, mayBeIndex bool) ([]byte, error) {
	text, err := fetchAtMost(ctx, repository.Manifests(), descriptor, maxManifestBytes)
	if err != nil {
		return nil, err
	}
	var manifest struct {
		Layers    []ocispec.Descriptor `json:"layers"`
		Manifests []ocispec.Descriptor `json:"manifests"`
	}
	if err := json.Unmarshal(text, &manifest); err != nil {
		return nil, fmt.Errorf("the registry's manifest cannot be read: %w", err)
	}
	// Attestations are filed under the platform "unknown".
	images := slices.DeleteFunc(manifest.Manifests, func(d ocispec.Descriptor) bool { return d.Platform != nil && d.Platform.OS == "unknown" })
	if mayBeIndex && len(images) > 0 {
		return fetchArchive(ctx, repository, images[0], false)
	}
	layers := manifest.Layers
	if len(layers) > 1 {
		layers = slices.DeleteFunc(layers, func(d ocispec.Descriptor) bool { return d.MediaType != ocispec.MediaTypeImageLayerGzip })
	}
	if len(layers) == 0 {
		return nil, fmt.Errorf("%s has no bundle; push the archive as a layer of type %s", repository.Reference, ocispec.MediaTypeImageLayerGzip)
	}
	return fetchAtMost(ctx, repository.Blobs(), layers[0], bundle.MaxPacked)
}

// fetchAtMost checks the size before it reads anything, and then the digest.
func fetchAtMost(ctx context.Context, from content.Fetcher, descriptor ocispec.Descriptor, limit int64) ([]byte, error) {
	if descriptor.Size > limit {
		return nil, fmt.Errorf("%w: the registry has a part of %d bytes, and the limit is %d", bundle.ErrTooLarge, descriptor.Size, limit)
	}
	if err := descriptor.Digest.Validate(); err != nil {
		return nil, fmt.Errorf("the registry's manifest cannot be read: %w", err)
	}
	return content.FetchAll(ctx, from, descriptor)
}

// registryTransport gives a service's credentials to the registry and to the token
// server that it names, but not to the storage that it redirects to.
type registryTransport struct {
	host        string
	headers     map[string]string
	credentials rest.HTTPAuthPlugin
	next        http.RoundTripper
}

func (t registryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Accept-Encoding", "identity")
	if request.Response == nil {
		for name, value := range t.headers {
			if request.URL.Host == t.host && request.Header.Get(name) == "" {
				request.Header.Set(name, value)
			}
		}
		if request.Header.Get("Authorization") == "" {
			if err := t.credentials.Prepare(request); err != nil {
				return nil, err
			}
		}
	}
	return t.next.RoundTrip(request)
}
