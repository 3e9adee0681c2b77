package jdbc

import (
	"slices"
	"strings"
)

var (
	goPostgres = strings.Fields(`user password host hostaddr port dbname options passfile service sslmode sslcert
		sslkey sslrootcert sslsni sslinline sslnegotiation krbsrvname krbspn timezone`)

	javaOnlyPostgres = strings.Fields(strings.ToLower(`useUnicode characterEncoding charSet serverTimezone
		autoReconnect allowMultiQueries zeroDateTimeBehavior stringtype reWriteBatchedInserts prepareThreshold
		preparedStatementCacheQueries preparedStatementCacheSizeMiB preferQueryMode defaultRowFetchSize tcpKeepAlive
		tcpNoDelay binaryTransfer loggerLevel loggerFile logLevel logUnclosedConnections logServerErrorDetail
		assumeMinServerVersion hostRecheckSeconds cancelSignalTimeout cachePrepStmts prepStmtCacheSize
		prepStmtCacheSqlLimit useServerPrepStmts`))

	serverTypes = map[string]string{
		"any": "any", "primary": "read-write", "master": "read-write", "secondary": "read-only", "slave": "read-only",
		"prefersecondary": "prefer-standby", "preferslave": "prefer-standby",
	}
)

// Postgres translates the parameters of pgJDBC.
func Postgres(params []Param) (Translation, error) {
	meant := "verify-full" // by pgJDBC's ssl=true
	if factory, _ := Get(params, "sslfactory"); strings.HasSuffix(factory, ".NonValidatingFactory") {
		meant = "require"
	}
	t, err := postgresMode(params, meant)
	if err != nil {
		return t, err
	}
	params, t.Params = t.Params, nil
	for _, p := range params {
		var on bool
		switch name := strings.ToLower(p.Key); {
		case slices.Contains(goPostgres, name):
			t.set(name, p.Value)
		case name == "sslfactory" && (meant == "require" || strings.HasSuffix(p.Value, ".LibPQFactory")):
			t.Dropped = append(t.Dropped, p.Key)
		case name == "currentschema":
			t.set("search_path", p.Value)
		case name == "applicationname":
			t.set("application_name", p.Value)
		case name == "connecttimeout" || name == "logintimeout":
			t.timeout(p, "connect_timeout", "")
		case name == "sockettimeout":
			t.lose(p.Key, "has no equivalent in the Go driver: see the queryTimeout setting")
		case name == "targetservertype" && serverTypes[strings.ToLower(p.Value)] != "":
			t.set("target_session_attrs", serverTypes[strings.ToLower(p.Value)])
		case name == "loadbalancehosts":
			if on, err = boolean(p); on {
				t.set("load_balance_hosts", "random")
			}
		case name == "readonly":
			if on, err = boolean(p); on {
				t.set("default_transaction_read_only", "on")
			}
		case guardsTransport(name) && !strings.Contains(name, "_"):
			err = errGuardsTransport(p.Key)
		default:
			t.other(p, javaOnlyPostgres)
		}
		if err != nil {
			return t, err
		}
	}
	t.setDefault("sslmode", "prefer") // pgJDBC's default
	return t, nil
}
