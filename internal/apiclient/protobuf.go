package apiclient

import (
	"bytes"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Lists of metadata are the only answers that are both long and of one shape for
// every kind, so they alone are asked for as protobuf.
const protobufType = runtime.ContentTypeProtobuf

var protobufMagic = []byte("k8s\x00")

// fromProtobuf decodes data into a message, and reports whether it was one of that kind.
func fromProtobuf(data []byte, kind string, into interface{ Unmarshal([]byte) error }) bool {
	var wrapper runtime.Unknown
	payload, isProtobuf := bytes.CutPrefix(data, protobufMagic)
	return isProtobuf && wrapper.Unmarshal(payload) == nil && wrapper.Kind == kind && into.Unmarshal(wrapper.Raw) == nil
}

// decodeStatus reads a Status in either encoding.
func decodeStatus(data []byte) (status metav1.Status, ok bool) {
	if fromProtobuf(data, "Status", &status) {
		return status, true
	}
	err := json.Unmarshal(data, &status)
	return status, err == nil && status.Kind == "Status"
}
