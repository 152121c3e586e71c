package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/writ/writ/bundle"
	"github.com/writ/writ/engine/policy"
	"github.com/writ/writ/engine/policy/live"
)

func newBundleCommand() *cobra.Command {
	return group("bundle", "Sign and verify policy bundles", newBundleBuildCommand(), newBundleVerifyCommand())
}

type buildFlags struct {
	key, out, sequence, expires, name, revision string
	oldKeys                                     []string
	asJSON                                      bool
}

func newBundleBuildCommand() *cobra.Command {
	var flags buildFlags
	cmd := &cobra.Command{
		Use:   "build (DIR | ARCHIVE) --key PEM",
		Short: "Test a policy, then pack and sign it",
		Long: `Run what writ test DIR runs and, if it all passes, write a signed archive. No flag skips the
tests. The archive has the manifest, the data and the Rego, without tests and scenarios.

A host never goes back to a lower sequence, so choose one way of numbering and keep to it. After
a release that is numbered by the clock, --sequence 2 is refused.

To roll back, give an earlier release's ARCHIVE in place of DIR. It is verified and signed again
with a new sequence, and no tests run. An archive that has expired needs --expires.

It exits with 1 if a test fails, a rule never fires or ARCHIVE does not verify, and with 2 if
something does not load.`,
		Example: "  writ bundle build policy --key signing.pem --revision \"$(git rev-parse --short HEAD)\" --expires 720h\n" +
			"  writ bundle build releases/v41.tar.gz --key signing.pem",
		Args: arguments("DIR"),
		RunE: func(cmd *cobra.Command, args []string) error { return flags.build(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&flags.key, "key", "", "the `PEM` file of the private key to sign with (required)")
	cmd.Flags().StringArrayVar(&flags.oldKeys, "old-key", nil, "the `PEM` file of the public key that verifies ARCHIVE, if --key did not sign it (repeatable)")
	cmd.Flags().StringVarP(&flags.out, "out", "o", "bundle.tar.gz", "the `FILE` to write, which may replace only another archive")
	cmd.Flags().StringVar(&flags.sequence, "sequence", "", "a `NUMBER` above every earlier release's (default: the Unix time in milliseconds)")
	cmd.Flags().StringVar(&flags.expires, "expires", "", "`WHEN` hosts stop using it: a date, an RFC 3339 time, or a duration such as 720h (default: the manifest's, or never)")
	cmd.Flags().StringVar(&flags.revision, "revision", "", "a `LABEL` for the record, such as a commit id (default: the manifest's)")
	cmd.Flags().StringVar(&flags.name, "name", "", "the policy's `NAME`, where one store serves several (default: the manifest's, or none)")
	cmd.Flags().BoolVar(&flags.asJSON, "json", false, "print the result as JSON, and the tests' outcome to stderr")
	return cmd
}

func (f buildFlags) build(cmd *cobra.Command, dir string) error {
	if f.key == "" {
		return usagef("missing --key, the private key to sign with (writ keygen makes one)")
	}
	release, err := f.release()
	if err != nil {
		return err
	}
	key, err := bundle.ReadPrivateKey(f.key)
	if err != nil {
		return err
	}
	out := newPrinter(cmd.OutOrStdout())
	if info, err := os.Stat(dir); err == nil && info.Mode().IsRegular() {
		return f.reissue(out, dir, key, release)
	} else if len(f.oldKeys) > 0 {
		return usagef("--old-key goes with an archive, and %s is not one", dir)
	}
	if f.asJSON {
		cmd.SetOut(cmd.ErrOrStderr())
	}
	// Loaded before the tests run, so that a file saved while they do is not signed untested.
	tested, err := policy.LoadDir(dir)
	if err != nil {
		return err
	}
	if err := testPolicy(cmd, dir, false); errors.Is(err, exitStatus(exitNo)) {
		return answerNo(errors.New("the policy did not pass its tests, so nothing was signed"))
	} else if err != nil {
		return err
	}
	b, compiled, err := live.BuildTested(os.DirFS(dir), tested, key, release)
	if err != nil {
		return err
	}
	if err := b.WriteFile(f.out); err != nil {
		return err
	}
	return printBundle(out, "wrote", f.out, b, compiled, f.asJSON)
}

// reissue runs no tests, since an archive has none. Its signature stands for them.
func (f buildFlags) reissue(out printer, path string, key *bundle.PrivateKey, release bundle.Release) (err error) {
	var trusted []bundle.PublicKey
	if len(f.oldKeys) > 0 {
		if trusted, err = bundle.ReadPublicKeys(f.oldKeys...); err != nil {
			return err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	b, err := bundle.Reissue(file, append(trusted, key.Public()), key, release)
	_ = file.Close() // It was only read, and may be the one to replace.
	if errors.Is(err, bundle.ErrUntrustedKey) {
		err = fmt.Errorf("%w; if an earlier key of yours signed it, give that with --old-key", err)
	}
	if err != nil {
		return answerNo(fmt.Errorf("%s: %w", path, err))
	}
	compiled, err := policy.Load(b.Files)
	if err != nil {
		return err
	}
	if err := b.WriteFile(f.out); err != nil {
		return err
	}
	return printBundle(out, "wrote", f.out, b, compiled, f.asJSON)
}

func (f buildFlags) release() (release bundle.Release, err error) {
	release.Name, release.Revision = f.name, f.revision
	if f.sequence != "" {
		// In base 10 only: a build number such as 0010 is not octal.
		if release.Sequence, err = strconv.ParseUint(f.sequence, 10, 64); err != nil || release.Sequence == 0 {
			return release, usagef("--sequence must be a whole number from 1 to 2^64-1, not %q", f.sequence)
		}
	}
	if f.expires == "" {
		return release, nil
	}
	if lifetime, err := time.ParseDuration(f.expires); err == nil {
		release.Expires = time.Now().Add(lifetime).Truncate(time.Second)
	} else if day, err := time.Parse(time.DateOnly, f.expires); err == nil {
		release.Expires = day
	} else if release.Expires, err = time.Parse(time.RFC3339, f.expires); err != nil {
		return release, usagef("--expires must be a time such as 2030-01-31T00:00:00Z or a duration such as 720h, not %q", f.expires)
	}
	if !release.Expires.After(time.Now()) {
		return release, usagef("--expires %s is not in the future", f.expires)
	}
	return release, nil
}

func newBundleVerifyCommand() *cobra.Command {
	var (
		keyFiles []string
		asJSON   bool
	)
	cmd := &cobra.Command{
		Use:   "verify ARCHIVE --key PEM",
		Short: "Check an archive's signature, and compile it",
		Long: `Check that a trusted key signed exactly this content, that it has a sequence and has not
expired, and that it compiles. Only a host's store knows whether the sequence is high enough.

It prints the revision, which the journal records with each decision, and the digest, which
covers every signed file.

It exits with 1 if the archive does not pass, and with 2 if a file cannot be read.`,
		Example: `  writ bundle verify bundle.tar.gz --key signing.pub.pem`,
		Args:    arguments("ARCHIVE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return verifyBundle(newPrinter(cmd.OutOrStdout()), args[0], keyFiles, asJSON)
		},
	}
	cmd.Flags().StringArrayVar(&keyFiles, "key", nil, "a `PEM` file of trusted public keys (required, repeatable)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	return cmd
}

func verifyBundle(out printer, path string, keyFiles []string, asJSON bool) error {
	if len(keyFiles) == 0 {
		return usagef("missing --key, the public key to verify with")
	}
	keys, err := bundle.ReadPublicKeys(keyFiles...)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	b, err := bundle.Verify(file, keys...)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return err
	} else if err != nil {
		return answerNo(fmt.Errorf("%s: %w", path, err))
	}
	compiled, err := policy.Load(b.Files)
	if err != nil {
		return answerNo(fmt.Errorf("%s: the signature is good, but the policy does not compile:\n%w", path, err))
	}
	return printBundle(out, "verified", path, b, compiled, asJSON)
}

func printBundle(out printer, verb, path string, b *bundle.Bundle, compiled *policy.Policy, asJSON bool) error {
	var expires string
	if !b.Expires.IsZero() {
		expires = b.Expires.UTC().Format(time.RFC3339)
	}
	if asJSON {
		return errors.Join(out.jsonLine(struct {
			Archive  string `json:"archive"`
			Name     string `json:"name,omitzero"`
			Sequence uint64 `json:"sequence"`
			Revision string `json:"revision"`
			Expires  string `json:"expires,omitzero"`
			KeyID    string `json:"keyId"`
			Digest   string `json:"digest"`
		}{path, b.Name, b.Sequence, compiled.Revision(), expires, b.KeyID, b.Digest}), out.Flush())
	}
	out.linef("%-9s %s", verb, path)
	if b.Name != "" {
		out.linef("name      %s", b.Name)
	}
	out.linef("sequence  %d", b.Sequence)
	out.linef("revision  %s", compiled.Revision())
	out.linef("expires   %s", cmp.Or(expires, "never"))
	out.linef("key id    %s", b.KeyID)
	out.linef("digest    %s", b.Digest)
	return out.Flush()
}
