package files

import (
	"bufio"
	"errors"
	"io"
)

// Pipe streams what produce writes to consume, and returns the error of the side that failed first.
func Pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	reader, writer := io.Pipe()
	failures := make(chan error, 2)
	produced := make(chan struct{})
	go func() {
		defer close(produced)
		buffered := bufio.NewWriterSize(writer, 256<<10)
		err := produce(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		if err != nil {
			failures <- err
		}
		_ = writer.CloseWithError(err)
	}()
	err := consume(reader)
	if err == nil {
		_, err = io.Copy(io.Discard, reader) // A tar reader leaves the padding unread.
	}
	failures <- err
	_ = reader.CloseWithError(errors.New("the reader stopped"))
	<-produced
	return <-failures
}
