package remedy

import (
	"cmp"
	"strings"

	"github.com/kubegone/kubegone"
)

// Option is a choice of the caller's that gets past a cause.
type Option struct {
	// Purpose begins a sentence, which InGo or WithFlags ends.
	Purpose, InGo, WithFlags string
}

// The options that remedies name.
var (
	NoHooks         = Option{"To go without the hooks", "set Options.NoHooks", "pass --no-hooks"}
	IgnoreKeep      = Option{"To delete it with the marker", "set Options.IgnoreKeep", "pass --ignore-keep"}
	ReadLogs        = Option{"To have its log quoted", "set Options.Logs", "pass --logs"}
	Nudging         = Option{"If the controller has only missed the delete", "set Options.Nudge", "delete with --nudge"}
	DeleteInstances = Option{"If all its instances are meant to go", "set Options.DeleteInstances", "pass --delete-instances"}
)

// SkipCheck is the option that turns a preflight check off.
func SkipCheck(purpose, check string) Option {
	return Option{purpose, "add " + check + " to Checks.Skip", "pass --skip-check=" + check}
}

// With returns a remedy that names the option too. The zero option adds nothing.
func (o Option) With(r kubegone.Remedy) kubegone.Remedy {
	if o.Purpose != "" {
		r.TextWithFlags = strings.TrimSpace(cmp.Or(r.TextWithFlags, r.Text) + " " + o.Purpose + ", " + o.WithFlags + ".")
		r.Text = strings.TrimSpace(r.Text + " " + o.Purpose + ", " + o.InGo + ".")
	}
	return r
}
