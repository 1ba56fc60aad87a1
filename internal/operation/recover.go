package operation

import (
	"errors"
	"fmt"
)

// ErrPanicked marks the error of a callback that panicked.
var ErrPanicked = errors.New("it panicked")

// Recover runs a caller's code. That may be on a goroutine of ours, where a panic
// would end the program in the middle of a deletion.
func Recover(callback func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v", ErrPanicked, value)
		}
	}()
	return callback()
}
