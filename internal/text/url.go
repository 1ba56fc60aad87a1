package text

import "regexp"

var (
	// In a URL that was cleaned as a path, one slash follows the scheme.
	login = regexp.MustCompile(`(://?)\S*@`)
	query = regexp.MustCompile(`(:/[^\s?]*)\?[^\s"]*`)
)

// WithoutLogins returns a message without the login and the query of each URL in it.
func WithoutLogins(message string) string {
	return query.ReplaceAllString(login.ReplaceAllString(message, "$1"), "$1")
}
