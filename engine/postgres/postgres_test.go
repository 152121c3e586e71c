package postgres_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/writ/writ/engine"
	"github.com/writ/writ/engine/internal/sqlstore"
	"github.com/writ/writ/engine/postgres"
	"github.com/writ/writ/internal/testkit"
	"github.com/writ/writ/internal/testkit/postgrestest"
)

func open(t testing.TB, url string) *postgres.Store {
	t.Helper()
	store, err := postgres.Open(t.Context(), url)
	testkit.Check(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func runSQL(t *testing.T, url, sql string, into ...any) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	testkit.Check(t, err)
	defer conn.Close(t.Context())
	if len(into) > 0 {
		err = conn.QueryRow(t.Context(), sql).Scan(into...)
	} else {
		_, err = conn.Exec(t.Context(), sql)
	}
	testkit.Check(t, err)
}

func tables(t *testing.T, url string) (n int) {
	runSQL(t, url, "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()", &n)
	return n
}

var keys = []engine.Key{{Kind: "kind", ID: "id"}}

func next(mission string, after uint64) engine.Batch {
	return engine.Batch{Mission: mission, After: after, Entries: [][]byte{{1}}, Writes: []engine.Write{{Key: keys[0], Value: []byte{1}}}}
}

func TestReplicasRaceToCreate(t *testing.T) {
	url := postgrestest.URL(t) + "&default_transaction_isolation=serializable"
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			store, err := postgres.Open(t.Context(), url)
			if err == nil {
				err = errors.Join(store.Commit(t.Context(), next(strconv.Itoa(i), 0)), store.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if names, err := open(t, url).Journals(t.Context(), "", 100); len(names) != 8 {
		t.Errorf("got missions %q, %v", names, err)
	}
}

func TestRefusesOtherTablesUntouched(t *testing.T) {
	for sql, want := range map[string]string{
		"CREATE TABLE writ_format AS SELECT 3 AS version": "format 3, which is newer",
		"CREATE TABLE writ_format AS SELECT 1 AS version": "not a Writ store",
		"CREATE TABLE writ_entries (x int)":               "not a Writ store",
	} {
		url := postgrestest.URL(t)
		runSQL(t, url, sql)
		_, writable := postgres.Open(t.Context(), url)
		_, readOnly := postgres.OpenReadOnly(t.Context(), url)
		for _, err := range []error{writable, readOnly} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if tables(t, url) != 1 {
			t.Errorf("after %s, tables were added", sql)
		}
	}
}

func TestReadOnlyCreatesNothing(t *testing.T) {
	url := postgrestest.URL(t)
	if _, err := postgres.OpenReadOnly(t.Context(), url); err == nil || !strings.Contains(err.Error(), "holds no Writ store") || tables(t, url) != 0 {
		t.Fatalf("got %v and %d tables", err, tables(t, url))
	}
	open(t, url)
	reader, err := postgres.OpenReadOnly(t.Context(), url)
	testkit.Check(t, err)
	defer reader.Close()
	for _, err := range []error{reader.Commit(t.Context(), next("m", 0)), reader.Exclusive(t.Context(), "m", nil)} {
		if !errors.Is(err, sqlstore.ErrReadOnly) {
			t.Errorf("a write returned %v", err)
		}
	}
}

func TestReadingHasTheDatabasesTime(t *testing.T) {
	url := postgrestest.URL(t)
	store := open(t, url)
	// Within a turn, the time must not stay at the transaction's start.
	testkit.Check(t, store.Exclusive(t.Context(), "m", func(lockedReader engine.Reader) (engine.Batch, error) {
		for _, r := range []engine.Reader{store, lockedReader} {
			var before, after time.Time
			runSQL(t, url, "SELECT clock_timestamp()", &before)
			reading, err := r.Read(t.Context(), "m", nil)
			runSQL(t, url, "SELECT clock_timestamp()", &after)
			if reading.Now.Before(before) || reading.Now.After(after) {
				t.Errorf("%v is not between %v and %v: %v", reading.Now, before, after, err)
			}
		}
		return engine.Batch{}, nil
	}))
}

func TestGuarantee9CommitsAreSynchronousWhateverTheDefault(t *testing.T) {
	for setting, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		url := postgrestest.URL(t) + "&synchronous_commit=" + setting
		store := open(t, url)
		// A deferred trigger sees the setting as the transaction commits.
		runSQL(t, url, `CREATE TABLE seen (setting text);
			CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
				'BEGIN INSERT INTO seen VALUES (current_setting(''synchronous_commit'')); RETURN NULL; END';
			CREATE CONSTRAINT TRIGGER note AFTER INSERT ON writ_entries INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()`)
		testkit.Check(t, store.Commit(t.Context(), next("m", 0)))
		testkit.Check(t, store.Exclusive(t.Context(), "m", func(engine.Reader) (engine.Batch, error) { return next("m", 1), nil }))
		var got []string
		runSQL(t, url, "SELECT array_agg(setting) FROM seen", &got)
		if !slices.Equal(got, []string{want, want}) {
			t.Errorf("with a default of %s, commits were %q", setting, got)
		}
	}
}

func TestGuarantee9FailureAtCommitIsNotAcknowledged(t *testing.T) {
	url := postgrestest.URL(t)
	store := open(t, url)
	runSQL(t, url, `CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON writ_entries INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fail()`)
	exclusive := store.Exclusive(t.Context(), "m", func(engine.Reader) (engine.Batch, error) { return next("m", 0), nil })
	for _, err := range []error{store.Commit(t.Context(), next("m", 0)), exclusive} {
		if err == nil || !strings.Contains(err.Error(), "disk_full") {
			t.Errorf("got %v", err)
		}
	}
	runSQL(t, url, "DROP TRIGGER fail ON writ_entries")
	testkit.Check(t, store.Commit(t.Context(), next("m", 0)))
}

func TestStalledReplicaLosesItsLock(t *testing.T) {
	url := postgrestest.URL(t)
	healthy := open(t, url)
	stalled := open(t, url+"&idle_in_transaction_session_timeout=200")
	decided := false
	err := stalled.Exclusive(t.Context(), "m", func(engine.Reader) (engine.Batch, error) {
		decided = true
		testkit.Check(t, healthy.Commit(t.Context(), next("m", 0)))
		return next("m", 1), nil
	})
	if !decided || err == nil {
		t.Errorf("the stalled turn returned %v", err)
	}
	testkit.Check(t, stalled.Commit(t.Context(), next("m", 1)))
}

func TestLockedMissionDelaysNoOther(t *testing.T) {
	url := postgrestest.URL(t)
	store, otherSchema := open(t, url), open(t, postgrestest.URL(t))
	waiting := make(chan error, 4)
	testkit.Check(t, open(t, url).Exclusive(t.Context(), "m", func(engine.Reader) (engine.Batch, error) {
		for range cap(waiting) {
			go func() { waiting <- store.Commit(t.Context(), next("m", 0)) }()
		}
		for after := range uint64(20) {
			testkit.Check(t, store.Commit(t.Context(), next("other", after)))
		}
		return next("m", 0), otherSchema.Commit(t.Context(), next("m", 0))
	}))
	for range cap(waiting) {
		if err := <-waiting; !errors.Is(err, engine.ErrConflict) {
			t.Errorf("a waiting commit returned %v", err)
		}
	}
}

func TestLongestKeyFitsTheIndex(t *testing.T) {
	store, random := open(t, postgrestest.URL(t)), rand.NewChaCha8([32]byte{})
	noise := func(n int) string {
		b := make([]byte, n)
		_, _ = random.Read(b)
		return string(b)
	}
	batch := next(noise(sqlstore.MaxMission), 0)
	batch.Writes[0].Key = engine.Key{Kind: noise(sqlstore.MaxKind), ID: noise(1 << 16)}
	testkit.Check(t, store.Commit(t.Context(), batch))
}

func TestPagesAreBounded(t *testing.T) {
	store := open(t, postgrestest.URL(t))
	large := make([]byte, sqlstore.PageBytes/2)
	batch := engine.Batch{Mission: "m"}
	for _, id := range []string{"a", "b", "c"} {
		batch.Entries = append(batch.Entries, large)
		batch.Writes = append(batch.Writes, engine.Write{Key: engine.Key{ID: id}, Value: large})
	}
	testkit.Check(t, store.Commit(t.Context(), batch))
	if page, err := store.Journal(t.Context(), "m", 0, 10); len(page) != 2 {
		t.Errorf("got %d entries, %v", len(page), err)
	}
	if page, err := store.Scan(t.Context(), engine.Range{Limit: 10}); len(page) != 2 {
		t.Errorf("got %d rows, %v", len(page), err)
	}
}
