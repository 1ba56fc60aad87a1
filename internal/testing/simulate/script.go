package simulate

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Annotations that script one pod. They may be changed while it runs. A value
// that cannot be parsed is reported in an InvalidSimulation event and ignored.
const (
	// RunTimeAnnotation is how long the containers run before they exit, such
	// as "2s". Under restartPolicy Always they exit only if they are to fail.
	RunTimeAnnotation = "simulate.kubegone/run-time"
	// StopTimeAnnotation is how long the containers take to stop, such as
	// "1h". The pod's grace period cuts it short.
	StopTimeAnnotation = "simulate.kubegone/stop-time"
	// ExitCodeAnnotation is the containers' exit code. Any but "0" gives
	// CrashLoopBackOff under restartPolicy Always, and otherwise a Failed pod.
	ExitCodeAnnotation = "simulate.kubegone/exit-code"
	// LogAnnotation is what the containers have logged when they fail. As with a real
	// kubelet, it reaches their status only if their terminationMessagePolicy asks.
	LogAnnotation = "simulate.kubegone/log"
	// CannotStopAnnotation, when "true", keeps a terminating pod past its grace
	// period, with a FailedKillPod event.
	CannotStopAnnotation = "simulate.kubegone/cannot-stop"
)

const (
	defaultRunTime  = 100 * time.Millisecond
	defaultStopTime = 100 * time.Millisecond
)

type script struct {
	runTime, stopTime time.Duration
	exitCode          int32
	cannotStop        bool
}

// scriptOf reads a pod's annotations. The script is usable despite an error.
func scriptOf(pod *corev1.Pod) (script, error) {
	s := script{runTime: defaultRunTime, stopTime: defaultStopTime}
	err := errors.Join(
		readAnnotation(pod, RunTimeAnnotation, time.ParseDuration, &s.runTime),
		readAnnotation(pod, StopTimeAnnotation, time.ParseDuration, &s.stopTime),
		readAnnotation(pod, ExitCodeAnnotation, parseExitCode, &s.exitCode),
		readAnnotation(pod, CannotStopAnnotation, strconv.ParseBool, &s.cannotStop),
	)
	return s, err
}

func readAnnotation[T any](pod *corev1.Pod, key string, parse func(string) (T, error), into *T) error {
	text, ok := pod.Annotations[key]
	if !ok {
		return nil
	}
	value, err := parse(text)
	if err != nil {
		return fmt.Errorf("annotation %s: %w", key, err)
	}
	*into = value
	return nil
}

func parseExitCode(text string) (int32, error) {
	code, err := strconv.ParseUint(text, 10, 8)
	return int32(code), err
}
