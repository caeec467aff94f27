package output

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"
)

// chunkOverhead makes many small chunks count for the memory that they take.
const chunkOverhead = 64

// Chunk is one write of a process.
type Chunk struct {
	Index  int // Counts from zero over both streams.
	Stderr bool
	Data   []byte
}

// Log retains the end of a process's output. A writer waits for its followers, so they lose nothing.
type Log struct {
	mu        sync.Mutex
	changed   *sync.Cond
	limit     int
	size      int
	chunks    []Chunk
	next      int
	followers map[*Follower]struct{}
	closed    bool
}

// NewLog retains about limit bytes.
func NewLog(limit int) *Log {
	log := &Log{limit: limit, followers: map[*Follower]struct{}{}}
	log.changed = sync.NewCond(&log.mu)
	return log
}

// Append adds a copy of data. After Close it drops it.
func (l *Log) Append(stderr bool, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.size > l.limit && !l.closed {
		if l.oldestIsUnread() {
			l.changed.Wait()
			continue
		}
		l.dropOldest()
	}
	if l.closed {
		return
	}
	l.chunks = append(l.chunks, Chunk{Index: l.next, Stderr: stderr, Data: bytes.Clone(data)})
	l.next++
	l.size += len(data) + chunkOverhead
	l.changed.Broadcast()
}

// Writer returns a writer that appends to one stream.
func (l *Log) Writer(stderr bool) io.Writer { return logWriter{l, stderr} }

type logWriter struct {
	log    *Log
	stderr bool
}

func (w logWriter) Write(data []byte) (int, error) {
	w.log.Append(w.stderr, data)
	return len(data), nil
}

// Size returns about how much memory the retained output takes.
func (l *Log) Size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size
}

// DropOutput frees what no follower has yet to read.
func (l *Log) DropOutput() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.chunks) > 0 && !l.oldestIsUnread() {
		l.dropOldest()
	}
	l.chunks = slices.Clone(l.chunks)
}

func (l *Log) dropOldest() {
	l.size -= len(l.chunks[0].Data) + chunkOverhead
	l.chunks[0] = Chunk{}
	l.chunks = l.chunks[1:]
}

func (l *Log) oldestIsUnread() bool {
	for follower := range l.followers {
		if follower.next <= l.chunks[0].Index {
			return true
		}
	}
	return false
}

// Close ends the log: followers finish once they have read it all.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.changed.Broadcast()
}

// Retained gives the chunks that are kept now.
func (l *Log) Retained() []Chunk {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]Chunk(nil), l.chunks...)
}

// Follower reads a log in order.
type Follower struct {
	log  *Log
	next int
	// Missed tells that output was dropped before the follower began.
	Missed bool
}

// Follow starts at the oldest chunk retained. The follower holds the writer back until it is closed.
func (l *Log) Follow() *Follower {
	l.mu.Lock()
	defer l.mu.Unlock()
	oldest := l.next - len(l.chunks)
	follower := &Follower{log: l, next: oldest, Missed: oldest > 0}
	l.followers[follower] = struct{}{}
	return follower
}

// Copy passes each chunk to deliver until the log is closed, deliver fails or ctx ends.
func (f *Follower) Copy(ctx context.Context, deliver func(Chunk) error) error {
	log := f.log
	defer context.AfterFunc(ctx, func() {
		log.mu.Lock()
		defer log.mu.Unlock()
		log.changed.Broadcast()
	})()
	for {
		log.mu.Lock()
		for f.next == log.next && !log.closed && ctx.Err() == nil {
			log.changed.Wait()
		}
		if f.next == log.next || ctx.Err() != nil {
			log.mu.Unlock()
			return ctx.Err()
		}
		chunk := log.chunks[f.next-log.chunks[0].Index]
		f.next++
		log.changed.Broadcast()
		log.mu.Unlock()
		if err := deliver(chunk); err != nil {
			return err
		}
	}
}

// Close stops holding the writer back.
func (f *Follower) Close() {
	f.log.mu.Lock()
	defer f.log.mu.Unlock()
	delete(f.log.followers, f)
	f.log.changed.Broadcast()
}
