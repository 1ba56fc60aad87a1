package logs

import "regexp"

const (
	quoted = `\\?"(?:[^"\\]|\\[^"])*\\?"|'[^']*'`
	value  = `(?:` + quoted + `|[^\s"',;&]+)`
	// secretKey may also be an ordinary word, as in "cannot get the token: timeout".
	secretKey   = `(?:token|secret|key|credentials?|signature|sig)`
	passwordKey = `(?:password|passwd|passphrase|pass|pwd|authorization|cookie)`
)

// credentials each match what is kept, as their first group, and then what is masked.
var credentials = []*regexp.Regexp{
	regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?:-----END [A-Z ]*-----|$)`),
	regexp.MustCompile(`(://[^\s/:@]*:)\S+(?P<after>@)`),
	regexp.MustCompile(`(?i)(\b(?:bearer|basic|authorization\W{1,6}[\w-]+) )[\w.~+/=-]{8,}`),
	regexp.MustCompile(`(?i)(` + passwordKey + `\\?["']? ?[:=] ?|\bidentified by )` + value),
	regexp.MustCompile(`(?i)(` + secretKey + `(?:=|\\?["']: ?))` + value),
	regexp.MustCompile(`(?i)(` + secretKey + `: )(?:` + quoted + `|\S*\d\S*)`),
	regexp.MustCompile(`(?i)(--[\w-]*(?:` + passwordKey + `|` + secretKey + `) | -p ?| -u \S*:| --user \S*:)` + value),
	regexp.MustCompile(`()\b(?:eyJ[\w-]+\.[\w.-]+|(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|glpat-|xox[a-z]-|sk-|hvs\.)[\w-]{16,})`),
}

// Mask returns text without what looks like a credential.
func Mask(text string) string {
	for _, credential := range credentials {
		text = credential.ReplaceAllString(text, "${1}***${after}")
	}
	return text
}
