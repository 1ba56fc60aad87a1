package text

import "regexp"

var (
	// In a URL that was cleaned as a path, one slash follows the scheme.
	login = regexp.MustCompile(`(://?)\S*@`)
	query = regexp.MustCompile(`(:/[^\s?]*)\?[^\s"]*`)
	token = regexp.MustCompile(`(token[=:]|unknown flag: --token)[^\s"]+`)
)

// WithoutLogins returns a message without the login and the query of each URL in it, or what follows "token=".
func WithoutLogins(message string) string {
	for _, pattern := range []*regexp.Regexp{login, query, token} {
		message = pattern.ReplaceAllString(message, "$1")
	}
	return message
}

var joinedValue = regexp.MustCompile(`((?:field|Invalid value:) "[^":= ]*[:= ])(?:[^"\\]|\\.)*`)

// WithoutJoinedValues returns a complaint about fields without the value that a key or a name has swallowed, as in PASSWORD=x.
func WithoutJoinedValues(message string) string {
	return joinedValue.ReplaceAllString(message, "$1…")
}
