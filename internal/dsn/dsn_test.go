package dsn_test

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/lib/pq"

	"github.com/goproxool/proxool/internal/dsn"
)

type options = map[string]string

// native reads "URL" or "DRIVER|URL", and returns the DSN or "error: " and the message.
func native(text string, with options) string {
	name, address, named := strings.Cut(text, "|")
	if !named {
		name, address = "", text
	}
	driver, err := dsn.Driver(name, address)
	if err == nil {
		text, err = dsn.Native(driver, address, "", "", with)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return text
}

// expect takes a whole DSN, or "error: " and a piece of the message.
func expect(t *testing.T, text string, with options, want string) {
	t.Helper()
	got := native(text, with)
	if piece, fails := strings.CutPrefix(want, "error: "); got != want && (!fails || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, piece)) {
		t.Errorf("%.200s with %.200v\n got %.200s\nwant %s", text, with, got, want)
	}
}

func TestNative(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://u:p%40w@h:5433/db?sslmode=disable": "host='h' port='5433' dbname='db' user='u' password='p@w' sslmode='disable'",
		"POSTGRESQL://[::1]/db":                        "host='::1' dbname='db'",
		"postgres://a,b:6/db":                          "host='a,b' port='5432,6' dbname='db'",
		"postgres:///db?host=/run/pg&user=u&port=":     "dbname='db' user='u' host='/run/pg'",
		"postgres://%2Frun%2Fpg/db":                    "host='/run/pg' dbname='db'",
		`postgres|host=h password='a \' b' x = y`:      `password='a \' b' host='h' x='y'`,
		"pgx|postgres://h/db":                          "host='h' dbname='db'",
		"mysql://u:p@h/db?parseTime=true":              "u:p@tcp(h:3306)/db?parseTime=true",
		"mariadb://[::1]:1/db?loc=Asia/Tokyo":          "tcp([::1]:1)/db?loc=Asia%2FTokyo",
		"mysql://u@/db?socket=/run/my.sock":            "u@unix(/run/my.sock)/db",
		"mysql://u:p%2F@tcp(h:1)/db":                   "u:p/@tcp(h:1)/db",
		"mysql|u:p@/:%@tcp(h)/db?charset=a,b":          "u:p@/:%@tcp(h)/db?charset=a,b",
		"mysql|u://p@tcp(h)/db":                        "u://p@tcp(h)/db",
		"MySQL|root@/":                                 "root@tcp(127.0.0.1:3306)/",
		"sqlite:a.db":                                  "a.db?_pragma=busy_timeout(5000)",
		"sqlite:///C:/a.db?_pragma=busy_timeout(1)":    "C:/a.db?_pragma=busy_timeout(1)",
		"sqlite:/a#%.db?mode=ro&_timeout=1":            "file:/a%23%25.db?mode=ro&_timeout=1",
		"sqlite3|sqlite::memory:":                      ":memory:",
		"other|any thing":                              "any thing",

		"jdbc:postgresql:db": "host='localhost' dbname='db' sslmode='prefer'",
		"org.postgresql.Driver|jdbc:postgresql://h/db?currentSchema=s&ApplicationName=a&connectTimeout=3&targetServerType=primary&prepareThreshold=0": "host='h' dbname='db' search_path='s' application_name='a' connect_timeout='3' target_session_attrs='read-write' sslmode='prefer'",
		"jdbc:mysql:///db?user=u&amp;password=p": "u:p@tcp(127.0.0.1:3306)/db?tls=preferred&parseTime=true",
		"jdbc:log4jdbc:mysql://h/db?useUnicode=true&characterEncoding=GBK&useSSL=false&serverTimezone=GMT%2B8&zeroDateTimeBehavior=convertToNull": "tcp(h:3306)/db?loc=Etc%2FGMT-8&tls=false&parseTime=true",
		"jdbc:mysql://h/db?serverTimezone=GMT+8&allowMultiQueries=true&connectTimeout=300&socketTimeout=0&useAffectedRows=false":                  "tcp(h:3306)/db?loc=Etc%2FGMT-8&multiStatements=true&timeout=300ms&clientFoundRows=true&tls=preferred&parseTime=true",
		"jdbc:mysql://h/db?sessionVariables=sql_mode='A,B',wait_timeout=9":                                                                        "tcp(h:3306)/db?sql_mode=%27A,B%27&wait_timeout=9&tls=preferred&parseTime=true",
		"jdbc:sqlite:a.db?foreign_keys=on&busy_timeout=1":                                                                                         "a.db?_pragma=foreign_keys(on)&_pragma=busy_timeout(1)",

		"h/db":                                      "error: must start with postgres://",
		"jdbc:oracle:thin:@h:1521:x":                "error: no driver is built in for oracle",
		"mysql|postgres://h/db":                     "error: not one for a mysql driver",
		"a b|x":                                     "error: a driver's name",
		"postgres://h:99999/db":                     "error: host or port",
		"postgres://u:100%@h/db":                    "error: starts no escape",
		"postgres://u:a#b@h/db":                     "error: stray # or @",
		"postgres|host='h":                          "error: keyword=value",
		"mysql|u@h:3306/db":                         "error: user:password@tcp(host:port)/database",
		"mysql|u@tcp(a:1,b:1)/db":                   "error: one host",
		"mysql://h/db?strict=true":                  "error: strict",
		"sqlite:":                                   "error: names no file",
		"jdbc:mysql:loadbalance://a,b/db":           "error: a group",
		"jdbc:mysql://h/?createDatabaseIfNotExist=": "error: createDatabaseIfNotExist has no equivalent",
		"jdbc:mysql://h/db?serverTimezone=GMT+5:30": "error: IANA",
		"jdbc:postgresql://h/db?socketTimeout=5":    "error: queryTimeout",

		"mysql://h/" + strings.Repeat("d", dsn.MaxLength): "error: at most 64 KiB",
		"mysql://h/?" + strings.Repeat("a=b&", 257):       "error: at most 256 parameters",
		"postgres://" + strings.Repeat("h,", 64) + "h/":   "error: at most 64 hosts",
	} {
		expect(t, text, nil, want)
	}
}

func TestOptions(t *testing.T) {
	expect(t, "mysql://h/db?a=1&b=2", options{"a": "x&y=/"}, "tcp(h:3306)/db?b=2&a=x%26y%3D%2F")
	expect(t, "postgres://h/db", options{"a": "x' host='y"}, `host='h' dbname='db' a='x\' host=\'y'`)
	expect(t, "postgres://h/db", options{"a host": "y"}, "error: a parameter's name")
	expect(t, "sqlite3|a.db?_pragma=a(1)", options{"_pragma": "b(2)"}, "a.db?_pragma=a(1)&_pragma=b(2)")
	expect(t, "other|x://h?a=1", options{"b": "2", "a": "3"}, "x://h?a=3&b=2")
	expect(t, "other|a=1;b=2", options{"c": "3"}, "error: must be written into it")
}

func TestTLSIsNeverWeakened(t *testing.T) {
	const my, pg = "jdbc:mysql://h/?", "jdbc:postgresql://h/?"
	for _, c := range []struct {
		url  string
		with options
		want string // the mode, or a piece of the error
	}{
		{my, nil, "preferred"},
		{my + "useSSL=false", nil, "false"},
		{my + "useSSL=true", nil, "true"},
		{my + "usessl=TRUE&verifyServerCertificate=false", nil, "skip-verify"},
		{my + "useSSL=false&requireSSL=true", nil, "true"},
		{my + "useSSL=true&trustServerCertificate=true", nil, "skip-verify"},
		{my + "sslMode=REQUIRED&enabledTLSProtocols=TLSv1.2", nil, "skip-verify"},
		{my + "sslMode=VERIFY_CA", nil, "true"},
		{my + "sslMode=VERIFY_IDENTITY", nil, "true"},
		{my + "useSSL=true", options{"tls": "mine"}, "mine"},
		{my + "useSSL=false", options{"sslMode": "REQUIRED"}, "skip-verify"},
		{"mysql://h/?ssl-mode=REQUIRED", nil, "skip-verify"},
		{"mysql|tcp(h)/?useSSL=true", nil, "true"},
		{my + "sslMode=sure", nil, "must be DISABLED"},
		{my + "useSSL=maybe", nil, "true or false"},
		{my + "useSSL=true&tls=false", nil, "weaker"},
		{my + "useSSL=true&sslMode=DISABLED", nil, "weaker"},
		{my + "requireSSL=true&sslMode=PREFERRED", nil, "weaker"},
		{my + "useSSL=true&useSSL=false", nil, "two values"},
		{my + "useSSL=true", options{"usessl": "false"}, "two values"},
		{my + "useSSL=true", options{"sslMode": "PREFERRED"}, "ask less of TLS"},
		{my + "useSSL=true", options{"verifyServerCertificate": "false"}, "ask less of TLS"},
		{my + "trustCertificateKeyStoreUrl=file:x", nil, "could weaken TLS"},
		{my + "enabledTLSProtocols=TLSv1.3", nil, "could weaken TLS"},
		{my + "ssl_ca=x", nil, "could weaken TLS"},
		{my + "useSSL=true&sessionVariables=tls=false,allowFallbackToPlaintext=true", nil, "Go driver's parameters"},
		{"mysql://h/?ssl-ca=x", nil, "could weaken TLS"},
		{"mysql://h/?TLS=true", nil, "could weaken TLS"},

		{pg, nil, "prefer"},
		{pg + "ssl", nil, "verify-full"},
		{pg + "ssl=true&sslmode=require", nil, "require"},
		{pg + "ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", nil, "require"},
		{pg + "sslMode=VERIFY-CA&sslrootcert=x", nil, "verify-ca"},
		{"postgres://h/?ssl=true", nil, "require"},
		{"postgres://h/?sslMode=verify-full", nil, "verify-full"},
		{"postgres://h/?sslmode=pqgo-Mine", nil, "pqgo-Mine"},
		{"postgres://h/?sslmode=required", nil, "must be one of"},
		{"postgres://h/?sslmode=require&sslmode=disable", nil, "two values"},
		{"postgres://h/?sslmode=require", options{"sslmode": "disable"}, "two values"},
		{pg + "ssl=true", options{"sslmode": "disable"}, "weaker"},
		{pg + "ssl=true", options{"sslmode": "require"}, "ask less of TLS"},
		{pg + "ssl=true&sslfactory=com.example.Pinning", nil, "could weaken TLS"},
		{pg + "channelBinding=require", nil, "could weaken TLS"},
		{"other|x://h?encrypt=true", options{"Encrypt": "false"}, "two values"},
	} {
		got := native(c.url, c.with)
		if strings.HasPrefix(got, "error: ") && strings.ContainsAny(c.want, " ") || c.want == "weaker" {
			expect(t, c.url, c.with, "error: "+c.want)
		} else if !strings.Contains(got+"&", "tls="+c.want+"&") && !strings.Contains(got, "sslmode='"+c.want+"'") {
			t.Errorf("%s with %v: got %s, want mode %s", c.url, c.with, got, c.want)
		}
	}
}

// awkward returns a few pieces of what DSNs give meaning to.
func awkward(r *rand.Rand) string {
	pieces := strings.Split(`: / // @ ? # % %41 & = ; , ' " \ ( ) [ ] { } + é 1 a tcp( $`, " ")
	var b strings.Builder
	for range r.IntN(4) {
		b.WriteString(append(pieces, " ")[r.IntN(len(pieces)+1)])
	}
	return b.String()
}

func TestDriversReadThePasswordAsGiven(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		password := awkward(r) + "x" + awkward(r)
		login := url.UserPassword("u", password).String()
		for _, c := range []struct{ driver, url, apart string }{
			{dsn.Postgres, "postgres://u:old@h/db", password},
			{dsn.Postgres, "postgres://" + login + "@h/db", ""},
			{dsn.Postgres, "jdbc:postgresql://h/db?user=u&password=" + url.QueryEscape(password), ""},
			{dsn.MySQL, "mysql://u:old@h/db", password},
			{dsn.MySQL, "mysql://" + login + "@h/db", ""},
			{dsn.MySQL, "u:" + password + "@tcp(h:3306)/db", ""},
		} {
			name, err := dsn.Native(c.driver, c.url, "", c.apart, nil)
			if err != nil {
				t.Fatalf("%s: %v", c.url, err)
			}
			var got [4]string
			if c.driver == dsn.MySQL {
				var cfg *mysql.Config
				if cfg, err = mysql.ParseDSN(name); err == nil {
					got = [4]string{cfg.User, cfg.Passwd, strings.TrimSuffix(cfg.Addr, ":3306"), cfg.DBName}
				}
			} else {
				var cfg pq.Config
				cfg, err = pq.NewConfig(name)
				got = [4]string{cfg.User, cfg.Password, cfg.Host, cfg.Database}
			}
			if err != nil || got != [4]string{"u", password, "h", "db"} {
				t.Fatalf("%s with %q: the driver reads %q, %v", c.url, password, got, err)
			}
		}
	}
}

func TestDriversTakeTranslatedParameters(t *testing.T) {
	for _, serverType := range strings.Fields("any primary secondary preferSecondary") {
		name := native("jdbc:postgresql://a,b/db?loadBalanceHosts=true&loginTimeout=3&readOnly=true&targetServerType="+serverType, nil)
		if cfg, err := pq.NewConfig(name); err != nil || len(cfg.Multi) != 1 || cfg.ConnectTimeout != 3*time.Second {
			t.Errorf("%s: %v", name, err)
		}
	}
	name := native("jdbc:mysql://h/db?serverTimezone=GMT-3&useCompression=true&socketTimeout=9&connectionCollation=utf8mb4_bin", nil)
	cfg, err := mysql.ParseDSN(name)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	if _, offset := time.Now().In(cfg.Loc).Zone(); offset != -3*3600 || len(cfg.Params) > 0 {
		t.Errorf("%s: offset %d, and %v would go to the server", name, offset, cfg.Params)
	}
}

func TestSplitAndServer(t *testing.T) {
	for text, want := range map[string][]string{
		"mysql://u:a,b@h/db?x=a,b":     {"mysql://u:a,b@h/db?x=a,b"},
		"mysql://u:a,b/c@h/db":         {"mysql://u:a,b/c@h/db"},
		"jdbc:mysql://u@a:1,b/db?x=,y": {"jdbc:mysql://u@a:1/db?x=,y", "jdbc:mysql://u@b/db?x=,y"},
	} {
		if got := dsn.Split(text); !slices.Equal(got, want) {
			t.Errorf("Split(%s) = %q", text, got)
		}
	}
	for _, c := range [][3]string{
		{"mysql", "mysql://a:b@h/x", "h:3306"}, {"mysql", "c@tcp(h)/y", "h:3306"}, {"mysql", "unix(/s)/", "/s"},
		{"postgres", "postgres://h/x", "h:5432"}, {"pgx", "host=h port=1", "h:1"}, {"sqlite", "a.db", ""},
	} {
		if got := dsn.Server(c[0], c[1], nil); got != c[2] {
			t.Errorf("Server(%s) = %q, want %q", c[1], got, c[2])
		}
	}
}
