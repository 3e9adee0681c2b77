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
	var t Translation
	var ssl, unverified bool
	for _, p := range params {
		var err error
		var on bool
		switch name := strings.ToLower(p.Key); {
		case name == "sslmode":
			t.set(name, strings.ToLower(p.Value))
		case slices.Contains(goPostgres, name):
			t.set(name, p.Value)
		case name == "ssl" || name == "usessl":
			on, err = boolean(p)
			ssl = ssl || on
		case name == "sslfactory" && strings.HasSuffix(p.Value, ".NonValidatingFactory"):
			unverified = true
		case name == "sslfactory" && strings.HasSuffix(p.Value, ".LibPQFactory"):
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
		default:
			err = t.other(p, javaOnlyPostgres)
		}
		if err != nil {
			return t, err
		}
	}
	switch { // pgJDBC's own defaults
	case ssl && unverified:
		t.setDefault("sslmode", "require")
	case ssl:
		t.setDefault("sslmode", "verify-full")
	default:
		t.setDefault("sslmode", "prefer")
	}
	return t, nil
}
