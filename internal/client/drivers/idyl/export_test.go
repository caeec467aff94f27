package idyl

// KeepNames makes names collide, by leaving their suffix off.
func (p *Platform) KeepNames() { p.unique = func(name string) string { return name } }
