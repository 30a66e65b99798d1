package process

import (
	"os"
	"strings"
)

// Family lists a process and its descendants, without this process, which a subreaper adopts.
func Family(pid int) []int {
	members := []int{pid}
	for i := 0; i < len(members) && i < maxRemembered; i++ {
		members = append(members, ChildPIDs(members[i])...)
	}
	return members
}

// ChildPIDs lists the children of all threads of a process, without this process.
func ChildPIDs(pid int) (children []int) {
	dir := processDir(pid)
	for _, tid := range dir.numbered("task") {
		list, _ := os.ReadFile(dir.thread(tid).path("children")) // none, if it is gone
		for word := range strings.FieldsSeq(string(list)) {
			if child := int(number(word)); child != os.Getpid() {
				children = append(children, child)
			}
		}
	}
	return children
}
