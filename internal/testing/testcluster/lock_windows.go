package testcluster

import (
	"errors"
	"os"
	"syscall"
)

// tryLock takes a lock that lasts until the file is closed or the process
// ends. It fails with errLocked if another holds it.
func tryLock(path string) (*os.File, error) {
	const (
		noSharing        = 0
		sharingViolation = syscall.Errno(32)
	)
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := syscall.CreateFile(name, syscall.GENERIC_WRITE, noSharing, nil, syscall.OPEN_ALWAYS, syscall.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, sharingViolation) {
		return nil, errLocked
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}
