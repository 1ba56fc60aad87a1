package apiclient

import (
	"encoding/json"

	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
)

// Lists of metadata are the only answers that are both long and of one shape for
// every kind, so they alone are asked for as protobuf.
const protobufType = runtime.ContentTypeProtobuf

// fromProtobuf decodes data into an object, and reports whether it was one of that kind.
func fromProtobuf(data []byte, kind string, into runtime.Object) bool {
	_, found, err := protobuf.NewSerializer(metascheme.Scheme, metascheme.Scheme).Decode(data, nil, into)
	return err == nil && found.Kind == kind
}

// decodeStatus reads a Status in either encoding.
func decodeStatus(data []byte) (status metav1.Status, ok bool) {
	if fromProtobuf(data, "Status", &status) {
		return status, true
	}
	err := json.Unmarshal(data, &status)
	return status, err == nil && status.Kind == "Status"
}
