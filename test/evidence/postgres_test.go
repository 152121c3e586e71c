package evidence

import (
	"bytes"
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/postgrestest"
)

// A cluster makes databases for a role that has no special rights.
type cluster struct {
	t                     *testing.T
	admin, role, password string
}

func newCluster(t *testing.T) cluster {
	c := cluster{t, postgrestest.URL(t), "writ_test_" + strings.ToLower(rand.Text()), rand.Text()}
	testkit.NeedProgram(t, "pg_dump")
	execute(t, c.admin, "CREATE ROLE "+c.role+" LOGIN PASSWORD '"+c.password+"'")
	t.Cleanup(func() { execute(t, c.admin, "DROP ROLE "+c.role) })
	return c
}

func (c cluster) newDatabase() string {
	name := "writ_test_" + strings.ToLower(rand.Text())
	execute(c.t, c.admin, "CREATE DATABASE "+name+" OWNER "+c.role)
	c.t.Cleanup(func() { execute(c.t, c.admin, "DROP DATABASE "+name+" WITH (FORCE)") })
	place := testkit.Must(url.Parse(os.Getenv("WRIT_TEST_POSTGRES")))
	place.User, place.Path = url.UserPassword(c.role, c.password), "/"+name
	return place.String()
}

func withParameter(place, name, value string) string {
	parsed := testkit.Must(url.Parse(place))
	parameters := parsed.Query()
	parameters.Set(name, value)
	parsed.RawQuery = parameters.Encode()
	return parsed.String()
}

func execute(t *testing.T, place, sql string) {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), place)
	testkit.Check(t, err)
	defer conn.Close(context.Background())
	testkit.Check(t, testkit.ErrorOf(conn.Exec(context.Background(), sql)))
}

func tool(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &complaint)
	}
	return output
}
