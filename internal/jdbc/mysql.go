package jdbc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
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

	mysqlTLSModes = map[string]string{
		"disabled": "false", "disable": "false", "preferred": "preferred", "prefer": "preferred",
		"required": "skip-verify", "require": "skip-verify", "trust": "skip-verify",
		"verifyca": "true", "verifyidentity": "true", "verifyfull": "true",
	}

	unpunctuated = strings.NewReplacer("-", "", "_", "")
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
			if err := t.other(p, javaOnlyMySQL); err != nil {
				return t, fmt.Errorf("%w: register a tls.Config with mysql.RegisterTLSConfig, and give tls=NAME instead", err)
			}
		}
	}
	t.setDefault("tls", "preferred") // Connector/J's default; the Go driver's is no TLS
	t.setDefault("parseTime", "true")
	return t, nil
}

// MySQLTLS replaces other clients' TLS switches by the Go driver's tls, and
// keeps the rest. The driver would log in without TLS and then send them as variables.
func MySQLTLS(params []Param) (Translation, error) {
	var t Translation
	var mode string
	said := map[string]bool{}
	for _, p := range params {
		switch name := unpunctuated.Replace(strings.ToLower(p.Key)); name {
		case "sslmode":
			if mode = mysqlTLSModes[unpunctuated.Replace(strings.ToLower(p.Value))]; mode == "" {
				return t, fmt.Errorf("parameter %s must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", p.Key)
			}
		case "usessl", "ssl", "requiressl", "verifyservercertificate", "trustservercertificate":
			on, err := boolean(p)
			if err != nil {
				return t, err
			}
			switch name {
			case "ssl":
				name = "usessl"
			case "trustservercertificate":
				name, on = "verifyservercertificate", !on
			}
			said[name] = on
		default:
			t.Params = append(t.Params, p)
		}
	}
	use, useSaid := said["usessl"]
	verify, verifySaid := said["verifyservercertificate"]
	switch {
	case mode != "":
	case useSaid && !use && !said["requiressl"]:
		mode = "false"
	case verify:
		mode = "true"
	case (use || said["requiressl"]) && verifySaid:
		mode = "skip-verify"
	case use || said["requiressl"]:
		// Connector/J 5 and MariaDB's driver verify here; Connector/J 8 does not.
		mode = "true"
		t.Notes = append(t.Notes, "TLS is asked for, so tls=true verifies the server's certificate; tls=skip-verify accepts any")
	}
	own, _ := Get(t.Params, "tls")
	if rank := slices.Index(tlsStrength, strings.ToLower(own)); rank >= 0 && rank < slices.Index(tlsStrength, mode) {
		return t, errors.New("parameter tls is weaker than the Java TLS parameters beside it: keep one or the other")
	}
	if mode != "" {
		t.setDefault("tls", mode)
	}
	return t, nil
}

var tlsStrength = []string{"0", "false", "preferred", "skip-verify", "true"}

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
	if _, err := time.LoadLocation(name); err != nil {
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
		t.set(m[1], m[2])
		rest = rest[len(m[0]):]
	}
}
