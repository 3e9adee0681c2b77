package dsn_test

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/goproxool/proxool/internal/dsn"
)

func TestMaskKeepsTheRest(t *testing.T) {
	for _, text := range []string{ // with § for the password
		"postgres://u:§@h:5432/db?sslmode=disable",
		"postgres://u@h:5432/db?application_name=a@b",
		"postgres://h/db?password=§&sslpassword=§&user=u",
		"jdbc:mysql://a:1,b:2/db?user=u&amp;password=§&amp;useSSL=true",
		"jdbc:sqlserver://h:1433;user=u;password=§;encrypt=true",
		"u:§@tcp(h:3306)/db?allowNativePasswords=true",
		"u@tcp(h:3306)/db",
		"host=h password=§ user=u",
		"Server=h;Pwd=§;Database=d",
		"scott/§@service",
		"sqlite:C:/a.db?_pragma=§",
		"sqlite::memory:",
		"postgres://u@h/t_${match}",
	} {
		secret := "s3cret"
		if strings.Contains(text, "_pragma") {
			secret = "key(s3cret)"
		}
		if got, want := dsn.Mask(strings.ReplaceAll(text, "§", secret)), strings.ReplaceAll(text, "§", dsn.Masked); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// The password is pasted in with no escaping, so most of these DSNs are malformed.
func TestNoPieceOfAPasswordShows(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 400 {
		password := awkward(r) + "QQQ" + awkward(r) + "ZZZ" + awkward(r)
		for _, shape := range []string{
			"postgres://u:§@h/db", "postgres://u:§@h:5432/db?sslmode=disable", "postgres:/u:§@h/db", "postgres//u:§@h/db",
			"mysql://u:§@h:x/db", "jdbc:mysql://u:§@a,b/db", "mysql|u:§@tcp(h)/db?a=b", "mysql|u:§@h/db", "u:§@tcp(h)/db",
			"mysql://u:§@tcp(h)/db", "other|x://u:§@h/", "jdbc:oracle:thin:u/§@h:1521:x",
			"postgres://h/db?password=§", "postgres|host=h password=§ port=1", "other|Server=h;Password=§",
		} {
			// These passwords make a sound DSN with another meaning: a further parameter, or a URL with a user.
			if strings.Contains(shape, "=§") && strings.Contains(password, "=") || shape == "mysql|u:§@h/db" && strings.HasPrefix(password, "//") {
				continue
			}
			text := strings.ReplaceAll(shape, "§", password)
			shown := dsn.Mask(text[strings.Index(shape, "|")+1:])
			if out := native(text, options{"a": "b"}); strings.HasPrefix(out, "error: ") {
				shown += " " + out
			}
			if upper := strings.ToUpper(shown); strings.Contains(upper, "QQQ") || strings.Contains(upper, "ZZZ") {
				t.Errorf("%s shows as %s", text, shown)
			}
		}
	}
}

func TestSecretsAreListedAsWrittenAndDecoded(t *testing.T) {
	got := dsn.Secrets("postgres://u:a%40b@h/?sslpassword=c+d", options{"authToken": "e", "user": "f"})
	if want := []string{"a%40b", "a@b", "c d", "c+d", "e"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSecretsCoverWhatAURLParserQuotes(t *testing.T) {
	for _, password := range []string{"QQQ/ZZZ", "a:QQQ?ZZZ", "QQQ#ZZZ", "a%QQZZZ", `QQQ"ZZZ`} {
		text := "x://u:" + password + "@h"
		_, err := url.Parse(text)
		shown := err.Error()
		for _, secret := range dsn.Secrets(text, nil) {
			shown = strings.ReplaceAll(shown, secret, dsn.Masked)
		}
		if strings.ContainsAny(shown, "QZ") {
			t.Errorf("%s shows in %s", password, shown)
		}
	}
}
