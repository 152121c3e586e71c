# A private PostgreSQL cluster for the tests. Source this file, call
# start_postgres, which exports WRIT_TEST_POSTGRES, and end with stop_postgres.

# postgres_programs prints the directory of the server's programs, if there is one.
postgres_programs() {
	local initdb
	initdb=$(command -v initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1) || true
	[[ -z $initdb ]] || dirname "$initdb"
}

# as_postgres PROGRAM ARGUMENT... runs one of them. They refuse to run as root.
as_postgres() {
	local command=("$(postgres_programs)/$1" "${@:2}")
	((EUID != 0)) || command=(runuser -u postgres -- "${command[@]}")
	(cd "$postgres_dir" && "${command[@]}")
}

start_postgres() {
	local password port
	postgres_dir=$(mktemp -d /tmp/writ-postgres.XXXXXX)
	# Other users of the machine can reach the port, so it needs a password.
	password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
	echo "$password" >"$postgres_dir/password"
	((EUID != 0)) || chown -R postgres "$postgres_dir"
	as_postgres initdb --pgdata data --username writ --auth scram-sha-256 --pwfile password \
		--encoding UTF8 --no-locale --no-sync >/dev/null || return

	# Binding is the only sure test of a port. These are below the ephemeral range.
	for _ in {1..10}; do
		port=$((20000 + RANDOM % 10000))
		if as_postgres pg_ctl start --pgdata data --log log --wait --silent \
			--options "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=300"; then
			export WRIT_TEST_POSTGRES="postgres://writ:$password@127.0.0.1:$port/postgres?sslmode=disable"
			return 0
		fi
	done
	cat "$postgres_dir/log" >&2
	return 1
}

stop_postgres() {
	[[ -n ${postgres_dir:-} ]] || return 0
	if [[ -e $postgres_dir/data/postmaster.pid ]]; then
		as_postgres pg_ctl stop --pgdata data --mode immediate --wait --silent
	fi
	rm -rf "$postgres_dir"
	unset postgres_dir WRIT_TEST_POSTGRES
}
