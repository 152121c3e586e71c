package audit

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/internal/chain"
	"github.com/writ/writ/internal/ledger"
)

// A Bundle is a release of a policy that was in force in a store.
type Bundle struct {
	Sequence uint64 `json:"sequence"`
	// Revision is the release's label, with which the revisions of its decisions start.
	Revision string `json:"revision"`
	// Hash is that of Archive, which is as it was signed.
	Hash    string `json:"-"`
	Archive []byte `json:"-"`
}

// A bundleLine has an archive in an export. It follows the ledger that has its hash.
type bundleLine struct {
	Hash    string `json:"bundle"`
	Archive []byte `json:"archive"`
}

func isBundleLine(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"bundle":`)) }

func isBundleLedger(name string) bool { return strings.HasPrefix(name, "bundle:") }

// appendActivated adds the bundle whose archive a line of a bundle ledger keeps, if there is one and it is new.
func appendActivated(bundles []Bundle, line []byte) []Bundle {
	entry, err := ledger.Parse[struct {
		Bundle Bundle `json:"bundle"`
	}](line)
	if err != nil || !entry.Kept || slices.ContainsFunc(bundles, func(b Bundle) bool { return b.Hash == entry.Attachment }) {
		return bundles
	}
	entry.Value.Bundle.Hash = entry.Attachment
	return append(bundles, entry.Value.Bundle)
}

// A labelSet has the labels of policy revisions: the part before the last "@".
type labelSet map[string]bool

func (l labelSet) add(revision string) { l[revision[:max(strings.LastIndex(revision, "@"), 0)]] = true }

// addLine adds the label of a line's decision without parsing the whole line. The last
// "context" before the hash is always the decision's.
func (l labelSet) addLine(line []byte) {
	const member = `"context":`
	chained, _, _ := bytes.Cut(line, []byte(`,"hash":"sha256:`))
	if at := bytes.LastIndex(chained, []byte(member+"{")); at >= 0 {
		var context finite.Context
		if json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewBuffer(line[at+len(member):])), &context) == nil {
			l.add(context.PolicyRevision)
		}
	}
}

func (v *verification) readBundleLine(line []byte) error {
	var read bundleLine
	if err := json.Unmarshal(line, &read, json.RejectUnknownMembers(true)); err != nil {
		return &Fault{Reason: fmt.Sprintf("not a bundle: %.300s", err.Error())}
	}
	return v.acceptArchive(read.Hash, read.Archive)
}

func (v *verification) acceptArchive(hash string, archive []byte) error {
	at := slices.IndexFunc(v.pendingBundles, func(b Bundle) bool { return b.Hash == hash })
	if at < 0 || chain.Hash(archive) != hash {
		return &Fault{Reason: fmt.Sprintf("the archive of bundle %.80s is missing, or is not one that was activated", hash)}
	}
	bundle := v.pendingBundles[at]
	if v.pendingBundles, bundle.Archive = slices.Delete(v.pendingBundles, at, at+1), archive; v.OnBundle != nil {
		return v.OnBundle(bundle)
	}
	return nil
}

func (v *verification) readArchives(ctx context.Context, store engine.Store, name string) error {
	for _, bundle := range slices.Clone(v.pendingBundles) {
		archive, err := ledger.KeptAttachment(ctx, store, name, bundle.Hash)
		if err == nil {
			err = v.acceptArchive(bundle.Hash, archive)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkArchives fails if the archive of a bundle that made a decision is missing. An export of some
// missions leaves the others out.
func (v *verification) checkArchives() error {
	for _, bundle := range v.pendingBundles {
		if v.usedLabels[bundle.Revision] {
			return &Fault{Reason: fmt.Sprintf("the archive of the bundle with sequence %d, %s, is missing", bundle.Sequence, bundle.Hash)}
		}
	}
	return nil
}
