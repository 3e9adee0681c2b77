package jdbc

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goproxool/proxool/internal/settings"
)

var (
	goMySQL = strings.Fields(`allowAllFiles allowCleartextPasswords allowFallbackToPlaintext allowNativePasswords
		allowOldPasswords charset checkConnLiveness clientFoundRows collation columnsWithAlias compress
		connectionAttributes interpolateParams loc maxAllowedPacket multiStatements parseTime readTimeout
		rejectReadOnly serverPubKey socket timeout timeTruncate tinyInt1IsBool tls writeTimeout user password`)

	javaOnlyMySQL = strings.Fields(strings.ToLower(`useUnicode zeroDateTimeBehavior allowPublicKeyRetrieval
		autoReconnect autoReconnectForPools maxReconnects initialTimeout failOverReadOnly nullCatalogMeansCurrent
		nullDatabaseMeansCurrent nullNamePatternMatchesAll rewriteBatchedStatements cachePrepStmts prepStmtCacheSize
		prepStmtCacheSqlLimit useServerPrepStmts cacheCallableStmts useLocalSessionState useLocalTransactionState
		cacheResultSetMetadata cacheServerConfiguration elideSetAutoCommits maintainTimeStats useLegacyDatetimeCode
		useJDBCCompliantTimezoneShift useTimezone useInformationSchema useOldAliasMetadataBehavior useCursorFetch
		defaultFetchSize tinyInt1isBit transformedBitIsBoolean yearIsDateType characterSetResults tcpKeepAlive
		tcpNoDelay remarks databaseTerm useConfigs logger profileSQL noAccessToProcedureBodies
		pinGlobalTxToPhysicalConnection autoDeserialize allowUrlInLocalInfile allowLoadLocalInfile`))

	// Switches that differ only in name.
	renamedMySQL = map[string]string{"allowmultiqueries": "multiStatements", "usecompression": "compress"}

	// An unescaped "+" has become a space by now.
	zoneOffset = regexp.MustCompile(`^(?:GMT|UTC)?([-+ ])(\d\d?)(?::?(\d\d))?$`)
)

// MySQL translates the parameters of MySQL's and MariaDB's Connector/J.
func MySQL(params []Param) (Translation, error) {
	t, err := MySQLTLS(params)
	if err != nil {
		return t, err
	}
	params, t.Params = t.Params, nil
	for _, p := range params {
		name := strings.ToLower(p.Key)
		switch {
		case slices.Contains(goMySQL, p.Key):
			t.set(p.Key, p.Value)
		case renamedMySQL[name] != "" || name == "useaffectedrows":
			on, err := boolean(p)
			if err != nil {
				return t, err
			}
			if name == "useaffectedrows" {
				t.set("clientFoundRows", strconv.FormatBool(!on))
			} else {
				t.set(renamedMySQL[name], strconv.FormatBool(on))
			}
		case name == "characterencoding":
			// Java transcodes and Go does not: Go's strings are UTF-8 whatever Java sent.
			t.Dropped = append(t.Dropped, p.Key)
		case name == "connectioncollation":
			t.set("collation", p.Value)
		case name == "servertimezone" || name == "connectiontimezone":
			t.zone(p)
		case name == "connecttimeout":
			t.timeout(p, "timeout", "ms")
		case name == "sockettimeout":
			t.timeout(p, "readTimeout", "ms")
		case name == "sessionvariables":
			t.variables(p)
		case name == "localsocket":
			t.set("socket", p.Value)
		default:
			t.other(p, javaOnlyMySQL)
		}
	}
	t.setDefault("tls", "preferred") // Connector/J's default; the Go driver's is no TLS
	t.setDefault("parseTime", "true")
	return t, nil
}

func (t *Translation) zone(p Param) {
	name := p.Value
	if strings.EqualFold(name, "LOCAL") {
		name = "Local"
	} else if m := zoneOffset.FindStringSubmatch(name); m != nil && (m[3] == "" || m[3] == "00") {
		hours, _ := strconv.Atoi(m[2])
		if m[1] != "-" { // the Etc zones count westwards
			hours = -hours
		}
		name = fmt.Sprintf("Etc/GMT%+d", hours)
	}
	if _, err := settings.Zone(name); err != nil || name == "" {
		t.lose(p.Key, "must be an IANA time zone, such as Asia/Kolkata, or an offset in whole hours")
		return
	}
	t.set("loc", name)
}

var sessionVariable = regexp.MustCompile(`^\s*(?:@@)?(\w+)\s*=\s*('[^']*'|"[^"]*"|[^,;'"]+)\s*(?:[,;]|$)`)

func (t *Translation) variables(p Param) {
	for rest := p.Value; rest != ""; {
		m := sessionVariable.FindStringSubmatch(rest)
		if m == nil {
			t.lose(p.Key, "is not a list of name=value")
			return
		}
		if slices.Contains(goMySQL, m[1]) || len(t.Params) >= MaxParams {
			t.lose(p.Key, "is too long, or names one of the Go driver's parameters")
			return
		}
		t.set(m[1], m[2])
		rest = rest[len(m[0]):]
	}
}
