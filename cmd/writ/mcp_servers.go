package main

import (
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/mcp/launch"
)

// mcpUpstreamFlags name the servers behind the gate.
type mcpUpstreamFlags struct {
	url, name, file string
	headers         []string
}

func (f *mcpUpstreamFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "servers", "", "take the servers from the mcpServers of a client's config `FILE`, in place of COMMAND")
	cmd.Flags().StringVar(&f.name, "name", "", "the server's `NAME` in policies and grants (default, with --dev only: the one that it claims)")
	cmd.Flags().StringVar(&f.url, "url", "", "reach the server over streamable HTTP at `URL`, in place of COMMAND")
	cmd.Flags().StringArrayVar(&f.headers, "header", nil, "with --url, send the header in `NAME=VARIABLE`, with that environment variable's value (repeatable)")
}

// servers returns those of the file or the one that follows "--", and the named arguments before it.
func (f *mcpUpstreamFlags) servers(cmd *cobra.Command, args []string, names ...string) (servers launch.Servers, before []string, err error) {
	server := launch.Server{URL: f.url, Name: f.name, Header: http.Header{}}
	if before = args; cmd.ArgsLenAtDash() >= 0 {
		before, server.Command = args[:cmd.ArgsLenAtDash()], args[cmd.ArgsLenAtDash():]
	}
	switch {
	case f.file != "" && (len(server.Command) > 0 || f.url != "" || f.name != ""):
		return servers, nil, usagef("the file of --servers has each server's name, and its command or URL; leave those out")
	case f.file == "" && (len(server.Command) == 0) == (f.url == ""):
		return servers, nil, usagef("give either the server's command, after --, or its --url, or a file of --servers")
	case f.url == "" && len(f.headers) > 0:
		return servers, nil, usagef("--header needs --url")
	}
	for _, header := range f.headers {
		name, variable, _ := strings.Cut(header, "=")
		if name == "" || os.Getenv(variable) == "" {
			return servers, nil, usagef("--header takes a header's name, = and the name of an environment variable that is set")
		}
		server.Header.Add(name, os.Getenv(variable))
	}
	if err = arguments(names...)(cmd, before); err == nil && f.file != "" {
		servers, err = launch.ReadServers(fromHome(f.file))
	} else {
		servers.List = []launch.Server{server}
	}
	servers.Stderr = cmd.ErrOrStderr()
	return servers, before, err
}
