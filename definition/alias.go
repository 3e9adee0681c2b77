package definition

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goproxool/proxool/internal/dsn"
)

const (
	dsnPrefix = "proxool."
	maxAlias  = 255
)

// ParseDSN reads a data source name of the proxool driver. "ALIAS" and
// "proxool.ALIAS" set only Alias. "proxool.ALIAS:DRIVER:URL" also sets URL and
// Driver, which may be empty where the URL's scheme tells it.
func ParseDSN(name string) (Pool, error) {
	// No error quotes the name, which may be a database URL with its password.
	refuse := func(why string) (Pool, error) {
		return Pool{}, fmt.Errorf("%w: %s; a DSN is ALIAS, proxool.ALIAS or proxool.ALIAS:DRIVER:URL", ErrInvalid, why)
	}
	rest, prefixed := strings.CutPrefix(name, dsnPrefix)
	alias, rest, inline := strings.Cut(rest, ":")
	if inline && !prefixed {
		return refuse("the DSN looks like a database's own")
	}
	if why := aliasFault(alias); why != "" {
		return refuse("the alias " + why)
	}
	if !inline {
		return Pool{Alias: alias}, nil
	}
	driver, url, _ := strings.Cut(rest, ":")
	if driver == "jdbc" || driver != "" && strings.HasPrefix(url, "//") { // what looks like the driver is the URL's scheme
		driver, url = "", rest
	}
	switch {
	case strings.Contains(alias, "*"):
		return refuse("a DSN cannot define a template")
	case driver != "" && !dsn.IsDriverName(driver):
		return refuse("the driver's name is malformed")
	case url == "":
		return refuse("the URL is missing")
	}
	return Pool{Alias: alias, Driver: driver, URL: url}, nil
}

// aliasFault says what is wrong with the name of a pool, group or budget, if anything.
func aliasFault(alias string) string {
	switch {
	case alias == "":
		return "is empty"
	case len(alias) > maxAlias:
		return "is longer than " + strconv.Itoa(maxAlias) + " bytes"
	case strings.Contains(alias, ":"):
		return "holds a colon"
	case !utf8.ValidString(alias) || strings.ContainsFunc(alias, unicode.IsControl):
		return "holds a control character, or is not UTF-8"
	case strings.TrimSpace(alias) != alias:
		return "starts or ends with a space"
	case strings.Contains(alias, "${"):
		return "holds a variable, which only a value can"
	case strings.HasPrefix(alias, dsnPrefix):
		return `starts with "proxool.", which a DSN drops`
	case strings.ContainsAny(alias, "=@") && dsn.Mask(alias) != alias:
		return "looks like a connection string"
	}
	return ""
}

// quoteAlias is for messages. An alias that is at fault may be a URL in the wrong place.
func quoteAlias(alias string) string {
	if len(alias) > maxAlias {
		return showKey(alias)
	}
	return strconv.Quote(dsn.Mask(alias))
}
