package railway

import "time"

// SetMinute shortens the unit by which heartbeats are spaced.
func (p *Platform) SetMinute(minute time.Duration) { p.minute = minute }
