package credplugin

import "time"

var MayInteract = mayInteract

func (p *Plugin) SetClock(now func() time.Time) { p.now = now }
