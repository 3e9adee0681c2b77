package settings

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// ParseSwitch reads true and false, also as yes and no, on and off, or 1 and 0.
func ParseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// ParseCount reads a decimal number for a Count, Size, Limit or Quota. Zero
// stands for a Limit's "unlimited" and a Quota's "none".
func ParseCount(text string, kind Kind) (int, error) {
	word := strings.ToLower(text)
	if kind == Limit && slices.Contains([]string{"-1", "unlimited", "never", "off"}, word) || kind == Quota && word == "none" {
		return 0, nil
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 32) // as a program that knows only floats writes it
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errors.New("is out of range")
	case err != nil:
		return 0, errors.New("is not a whole number")
	case kind == Size && n < 1:
		return 0, errors.New("must be at least 1")
	case n < 0:
		return 0, errors.New("cannot be negative")
	}
	return int(n), nil
}

// IsolationName turns SQL's and JDBC's names for a level, and JDBC's numbers, into ours.
func IsolationName(text string) string {
	if _, err := strconv.Atoi(text); err != nil { // -1 is Java's "not set", and must keep its sign
		text = strings.TrimPrefix(Fold(strings.ReplaceAll(text, " ", "")), "transaction")
	}
	switch text {
	case "readuncommitted", "1":
		return "read-uncommitted"
	case "readcommitted", "2":
		return "read-committed"
	case "repeatableread", "4":
		return "repeatable-read"
	case "serializable", "8":
		return "serializable"
	}
	return ""
}

// SplitList divides text at a separator, if there is one, and leaves out empty items.
func SplitList(text, separator string) []string {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	if separator == "" {
		return []string{text}
	}
	var list []string
	for item := range strings.SplitSeq(text, separator) {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}
