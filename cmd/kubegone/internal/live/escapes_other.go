//go:build !windows

package live

import "os"

func enableEscapes(*os.File) bool { return true }
