// Package soak runs seeded sequences of applies, edits, expiries, interrupts and destroys through
// the real CLIs while things go wrong, and checks after each that nothing is lost or done twice.
// "make test" runs a few operations on each platform, and "make soak" a thousand.
package soak
