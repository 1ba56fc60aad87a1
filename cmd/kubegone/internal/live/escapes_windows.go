package live

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes asks the console to interpret escape codes, as old ones cannot.
func enableEscapes(file *os.File) bool {
	console := windows.Handle(file.Fd())
	var mode uint32
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
