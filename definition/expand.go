package definition

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
)

var reference = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(?:(:-)((?:\$\{match\}|[^}])*))?\}`)

// expand replaces ${VAR} and ${VAR:-default} from the environment, and $${ by
// ${. What it puts in is not looked at again, and ${match} is left for later.
func expand(text string, secret bool) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var out strings.Builder
	for rest := text; out.Len() <= MaxFileSize; {
		i := strings.Index(rest, "${")
		if i < 0 {
			return out.String() + rest, nil
		}
		if i > 0 && rest[i-1] == '$' {
			out.WriteString(rest[:i] + "{")
			rest = rest[i+2:]
			continue
		}
		m := reference.FindStringSubmatch(rest[i:])
		if m == nil || strings.Contains(fill(m[3], ""), "${") {
			return "", errors.New("a variable is written ${NAME} or ${NAME:-default}, not nested; write $${ for a plain ${")
		}
		name, hasDefault := m[1], m[2] != ""
		value, isSet := os.LookupEnv(name)
		switch {
		case m[0] == matchVariable && secret:
			return "", fmt.Errorf("a secret cannot hold %s; passwordFile can", matchVariable)
		case m[0] == matchVariable:
			value = matchVariable
		case value == "" && hasDefault:
			value = m[3]
		case !isSet && secret && m[0] != text && name != strings.ToUpper(name): // more likely a piece of a password than a name
			return "", errors.New("names an environment variable that is not set; write $${ for a plain ${")
		case !isSet:
			return "", fmt.Errorf("environment variable %s is not set", name)
		}
		out.WriteString(rest[:i] + value)
		rest = rest[i+len(m[0]):]
	}
	return "", fmt.Errorf("expands to more than %d MiB", MaxFileSize>>20)
}
