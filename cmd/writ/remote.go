package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/engine/finite"
	"github.com/writ/writ/engine/server/client"
	"github.com/writ/writ/internal/local"
	"github.com/writ/writ/internal/textfile"
)

const remoteHelp = `The service is the one at --url or $WRIT_URL. The token comes from --token-file, $WRIT_TOKEN or
the file that $WRIT_TOKEN_FILE names, in that order. It is never sent over plain HTTP to another
machine, and no redirect is followed. For a development service, --dir gives both.

It exits with 1 if the service refuses, and with 2 for bad input or if the service is
unavailable.`

// remote holds the flags of the commands that call a service.
type remote struct {
	url, tokenFile, dir, as string
	json                    bool
}

// A remoteCall is one run of such a command, with its client and arguments.
type remoteCall struct {
	*cobra.Command
	service *client.Client
	args    []string
	json    bool
}

// withFlags adds the flags to a command and all those under it. With --dir they act as devPrincipal.
func (r *remote) withFlags(cmd *cobra.Command, devPrincipal string) *cobra.Command {
	flags := cmd.PersistentFlags()
	flags.StringVar(&r.url, "url", "", "the service's `URL` (default: $WRIT_URL)")
	flags.StringVar(&r.tokenFile, "token-file", "", "a `FILE` that holds the bearer token")
	flags.StringVar(&r.dir, "dir", "", "the `DIR` of a development service, which gives the URL and the token")
	flags.StringVar(&r.as, "as", devPrincipal, "with --dir, `WHO` to act as: owner, reviewer, agent or host")
	flags.BoolVar(&r.json, "json", false, "print JSON, one line for each item")
	return cmd
}

// command completes a command that has its help. The names of its arguments come from Use.
func (r *remote) command(cmd *cobra.Command, run func(remoteCall) error) *cobra.Command {
	cmd.Long = cmp.Or(cmd.Long, cmd.Short+".") + "\n\n" + remoteHelp
	cmd.Args = arguments(strings.Fields(cmd.Use)[1:]...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		service, err := r.connect(cmd)
		if err != nil {
			return err
		}
		call := remoteCall{Command: cmd, service: service, args: args, json: r.json}
		return call.handleProblem(run(call))
	}
	return cmd
}

func (r *remote) connect(cmd *cobra.Command) (*client.Client, error) {
	if r.dir != "" {
		if r.url != "" || r.tokenFile != "" {
			return nil, usagef("--dir gives the URL and the token; leave out --url and --token-file")
		}
		return local.Dial(cmd.Context(), r.dir, r.as)
	}
	url, token, file := cmp.Or(r.url, os.Getenv("WRIT_URL")), os.Getenv("WRIT_TOKEN"), r.tokenFile
	if token == "" {
		file = cmp.Or(file, os.Getenv("WRIT_TOKEN_FILE"))
	}
	switch {
	case cmd.Flags().Changed("as"):
		return nil, usagef("--as goes with --dir; otherwise the token says who you are")
	case url == "":
		return nil, usagef("name the service with --url or $WRIT_URL, or a development server with --dir")
	case token == "" && file == "":
		return nil, usagef("give a token with --token-file, $WRIT_TOKEN or $WRIT_TOKEN_FILE")
	case file != "":
		text, err := readToSend(cmd, file)
		if err != nil {
			return nil, err
		}
		token = string(text)
	}
	return client.New(url, strings.TrimSpace(token), nil)
}

// readToSend returns the text of a file, or of standard input for "-".
func readToSend(cmd *cobra.Command, name string) ([]byte, error) {
	from := cmd.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	// UTF-16 takes up to twice the room of what is sent.
	const limit = 2*finite.MaxInputBytes + 2
	data, err := io.ReadAll(io.LimitReader(from, limit+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", name, finite.MaxInputBytes)
	}
	return textfile.Decode(data)
}

// handleProblem gives a refusal the exit status 1, unless the input or the service is at fault. With --json it also prints the refusal.
func (c remoteCall) handleProblem(err error) error {
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok {
		return err
	}
	if c.json {
		if err := c.printJSON(problem); err != nil {
			return err
		}
	}
	for _, request := range problem.Requests {
		err = fmt.Errorf("%w\n%s: %s", err, request.Requirement.Name, cmp.Or(request.URL, "a dry run opens no request"))
	}
	if problem.Status == http.StatusBadRequest || problem.Status == http.StatusRequestEntityTooLarge || problem.Status >= http.StatusInternalServerError {
		return err
	}
	return answerNo(err)
}

// missions returns the one that the command names, or else all that the caller may read.
func (c remoteCall) missions() ([]client.Mission, error) {
	if len(c.args) > 0 {
		mission, err := c.service.Mission(c.Context(), c.args[0])
		return []client.Mission{mission}, err
	}
	return collect(c.service.Missions(c.Context()))
}

var errNoMission = answerNo(errors.New("there is no mission that you may read"))

func collect[T any](items iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}
