package jdbc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	mysqlTLSModes = map[string]string{
		"disabled": "false", "disable": "false", "preferred": "preferred", "prefer": "preferred",
		"required": "skip-verify", "require": "skip-verify", "trust": "skip-verify",
		"verifyca": "true", "verifyidentity": "true", "verifyfull": "true",
	}
	// Both weakest first.
	mysqlTLS    = []string{"0", "false", "preferred", "skip-verify", "true"}
	postgresTLS = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

	unpunctuated = strings.NewReplacer("-", "", "_", "")
)

// Weaker reports whether the translated parameters a ask less of TLS than b do.
// A configuration that the program has registered is taken to be the strictest.
func Weaker(a, b []Param) bool {
	for key, order := range map[string][]string{"tls": mysqlTLS, "sslmode": postgresTLS} {
		modeA, _ := Get(a, key)
		modeB, said := Get(b, key)
		rankA, rankB := slices.Index(order, strings.ToLower(modeA)), slices.Index(order, strings.ToLower(modeB))
		if said && rankA >= 0 && (rankA < rankB || rankB < 0) {
			return true
		}
	}
	return false
}

func guardsTransport(name string) bool {
	return slices.ContainsFunc([]string{"ssl", "tls", "cert", "keystore", "truststore", "cipher", "channelbinding", "gssenc"},
		func(part string) bool { return strings.Contains(name, part) })
}

func errGuardsTransport(key string) error {
	return fmt.Errorf("parameter %s has no equivalent in the Go driver, and leaving it out could weaken TLS", key)
}

// MySQLTLS replaces other clients' TLS parameters by the Go driver's tls, and
// keeps the rest. The driver would log in without TLS and then send them as variables.
func MySQLTLS(params []Param) (Translation, error) {
	var t Translation
	var mode string
	said := map[string]bool{}
	for _, p := range params {
		switch name := unpunctuated.Replace(strings.ToLower(p.Key)); {
		case name == "sslmode":
			value := unpunctuated.Replace(strings.ToLower(p.Value))
			if mode = mysqlTLSModes[value]; mode == "" {
				return t, fmt.Errorf("parameter %s must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", p.Key)
			}
			if value == "verifyca" {
				t.Notes = append(t.Notes, "VERIFY_CA becomes tls=true, which also verifies the server's name")
			}
		case slices.Contains([]string{"usessl", "ssl", "requiressl", "verifyservercertificate", "trustservercertificate"}, name):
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
			said[name] = said[name] || on
		case (name == "enabledtlsprotocols" || name == "tlsversions") && strings.Contains(p.Value, "TLSv1.2"):
			t.Dropped = append(t.Dropped, p.Key) // Go accepts nothing older
		case p.Key != "tls" && !strings.HasPrefix(name, "@") && guardsTransport(name):
			return t, fmt.Errorf("%w: register a tls.Config with mysql.RegisterTLSConfig, and give tls=NAME instead", errGuardsTransport(p.Key))
		default:
			t.Params = append(t.Params, p)
		}
	}
	use, useSaid := said["usessl"]
	verify, verifySaid := said["verifyservercertificate"]
	switch asked := use || said["requiressl"]; {
	case mode != "":
		if mode == "false" && asked || mode == "preferred" && said["requiressl"] {
			return t, errors.New("parameter sslMode is weaker than the TLS switches beside it: keep one or the other")
		}
	case useSaid && !asked:
		mode = "false"
	case verify:
		mode = "true"
	case asked && verifySaid:
		mode = "skip-verify"
	case asked:
		// Connector/J 5 and MariaDB's driver verify here; Connector/J 8 does not.
		mode = "true"
		t.Notes = append(t.Notes, "TLS is asked for, so tls=true verifies the server's certificate; tls=skip-verify accepts any")
	}
	if mode == "" {
		return t, nil
	}
	if Weaker(t.Params, []Param{{"tls", mode}}) {
		return t, errors.New("parameter tls is weaker than the Java TLS parameters beside it: keep one or the other")
	}
	t.setDefault("tls", mode)
	return t, nil
}

// PostgresTLS puts TLS parameters as libpq has them, and keeps the rest. The
// drivers would log in with their default mode, and then send sslMode or ssl as a variable.
func PostgresTLS(params []Param) (Translation, error) { return postgresMode(params, "require") }

// postgresMode is PostgresTLS with the sslmode that ssl=true stands for.
func postgresMode(params []Param, meant string) (Translation, error) {
	var t Translation
	var asked bool
	for _, p := range params {
		switch name := strings.ToLower(p.Key); {
		case name == "ssl" || name == "usessl" || name == "requiressl":
			on, err := boolean(p)
			if err != nil {
				return t, err
			}
			asked = asked || on
		case unpunctuated.Replace(name) == "sslmode":
			mode := p.Value
			if !strings.HasPrefix(mode, "pqgo-") { // a configuration registered with lib/pq
				if mode = strings.ToLower(mode); !slices.Contains(postgresTLS, mode) {
					return t, fmt.Errorf("parameter %s must be one of %s", p.Key, strings.Join(postgresTLS, ", "))
				}
			}
			t.set("sslmode", mode)
		case strings.HasPrefix(name, "ssl"):
			t.set(name, p.Value)
		default:
			t.Params = append(t.Params, p)
		}
	}
	if !asked {
		return t, nil
	}
	if Weaker(t.Params, []Param{{"sslmode", "require"}}) {
		return t, errors.New("parameter sslmode is weaker than the ssl=true beside it: keep one or the other")
	}
	t.setDefault("sslmode", meant)
	return t, nil
}
