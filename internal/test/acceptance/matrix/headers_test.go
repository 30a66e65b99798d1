package matrix

import (
	"debug/elf"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/shim/calls"
)

// Intel's runtime has no headers of its own.
var withHeaders = allBut(mpitest.IntelMPI)

func TestEveryExportedFunctionIsWrappedOrLeftOutForAReason(t *testing.T) {
	t.Parallel()
	list, err := os.ReadFile(mpitest.Path("shim/calls/left-out.txt"))
	mpitest.Must(t, err)
	patterns := strings.Fields(strings.Join(regexp.MustCompile(`(?m)^\t.*`).FindAllString(string(list), -1), " "))
	leftOut := func(name string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matches, _ := path.Match("MPI_"+pattern, strings.TrimSuffix(name, "_c"))
			return matches
		})
	}
	onEach(t, mpitest.Libraries, func(t *testing.T, lib *mpitest.Library) {
		exported := exportedFunctions(t, lib)
		for _, name := range exported {
			if wrapped := calls.Lookup(name) != 0; wrapped == leftOut(name) {
				t.Errorf("%s must be in exactly one of shim/calls/table.go and left-out.txt", name)
			}
		}
		for _, f := range calls.All() {
			if !f.Info().Has(calls.Recent) && !slices.Contains(exported, f.String()) {
				t.Errorf("the library lacks %v, which the table does not mark as Recent", f)
			}
		}
	})
}

func exportedFunctions(t *testing.T, lib *mpitest.Library) []string {
	linked := mpitest.Command("ldd", lib.Compile(t, programs+"ring.c")).OK(t).Stdout
	file, err := elf.Open(regexp.MustCompile(`/\S*/libmpi(ch|_abi)?\.so\S*`).FindString(linked))
	mpitest.Must(t, err)
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	mpitest.Must(t, err)
	var names []string
	cName := regexp.MustCompile(`^MPI_[A-Z][a-z0-9_]*$`)
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF && elf.ST_TYPE(s.Info) == elf.STT_FUNC && cName.MatchString(s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

// declarations has, for each role, how headers declare a parameter that can play it. COUNT is int,
// or MPI_Count in a large-count call.
var declarations = map[string]string{
	"_":   `.*`,
	"buf": `void\* sendbuf`, "rbuf": `void\* recvbuf`,
	"count": `COUNT (|send|recv|origin_|result_)count`, "rcount": `COUNT recvcount`,
	"counts": `COUNT\* (sendcounts|recvcounts|array_of_block_?lengths)`, "rcounts": `COUNT\* recvcounts`,
	"type": `MPI_Datatype (|data|send|old|origin_data|result_data)type`, "rtype": `MPI_Datatype recvtype`,
	"types": `MPI_Datatype\* (sendtypes|array_of_types)`, "rtypes": `MPI_Datatype\* recvtypes`,
	"peer": `int (dest|source|root|rank|target_rank)`, "rpeer": `int source`,
	"tag": `int (send)?tag`, "rtag": `int recvtag`, "parts": `int partitions`,
	"comm": `MPI_Comm \w+`, "win": `MPI_Win \w+`, "file": `MPI_File \w+`,
	"*comm": `MPI_Comm\* comm`, "*win": `MPI_Win\* win`, "*file": `MPI_File\* fh`, "*type": `MPI_Datatype\* \w+`,
	"newcomm": `MPI_Comm\* \w+`, "dup": `MPI_Comm\* newcomm`, "newwin": `MPI_Win\* win`, "newfile": `MPI_File\* fh`,
	"request": `MPI_Request\* \w+`, "requests": `MPI_Request\* \w+`, "n": `int ((in)?count|length)`,
	"partitioned": `MPI_Request request`, "partitions": `int\* (array_of_partitions|partition_list)`,
	"first": `int partition(s|_low)?`, "last": `int partition_high`,
	"index": `int\* inde?x`, "outcount": `int\* outcount`, "indices": `int\* array_of_indices`,
	"flag": `int\* flag`, "status": `MPI_Status\* \w+`, "message": `MPI_Message\* \w+`, "*message": `MPI_Message\* \w+`,
	"op": `MPI_Op op`, "lock": `int lock_type`, "group": `MPI_Group (local_)?group`, "code": `int errorcode`, "name": `char\* \w*name`,
	"newsession": `MPI_Session\* \w+`, "session": `MPI_Session\* \w+`,
	"blocks": `COUNT count`, "newtype": `MPI_Datatype\* \w+`,
	"dims": `int ndims`, "sizes": `COUNT\* (array_of_sizes|size_array)`, "subsizes": `COUNT\* (array_of_subsizes|subsize_array)`, "order": `int order`,

	"from": `void\* (i?buf|sendbuf|origin_addr)`, "into": `void\* (buf|recvbuf|origin_addr|result_addr)`, "both": `void\* buf(fer)?`,
	"compare": `void\* compare_addr`, "displs": `(int|MPI_Aint)\* s?displs`, "rdispls": `(int|MPI_Aint)\* r?displs`,
	"disp": `MPI_Aint target_disp`, "tcount": `COUNT target_(count|cout)`, "ttype": `MPI_Datatype target_datatype`,
	"ocount": `COUNT origin_count`, "otype": `MPI_Datatype origin_datatype`, "assertion": `int (mpi_)?assert`,
	"base": `void\* base`, "newbase": `void\* baseptr`, "size": `MPI_Aint size`, "unit": `(int|MPI_Aint) disp_unit`,
	"color": `int color`, "key": `int key`, "splittype": `int split_type`, "subgroup": `MPI_Group group`,
	"ndims": `int ndims`, "extents": `int\* dims`, "periods": `int\* periods`, "remain": `int\* remain_dims`,
	"nnodes": `int n(nodes)?`, "degrees": `int\* (inde?x|degrees)`, "edges": `int\* edges`,
	"indegree": `int indegree`, "sources": `int\* (sources|nodes)`, "outdegree": `int outdegree`, "destinations": `int\* (destinations|targets)`,
	"leader": `int local_leader`, "bridge": `MPI_Comm (peer|bridge)_comm`, "rleader": `int remote_leader`, "bridgetag": `int tag`, "high": `int high`,
	"amode": `int amode`, "etype": `MPI_Datatype etype`, "filetype": `MPI_Datatype filetype`,
	"length": `COUNT (count|blocklength)`, "lengths": `COUNT\* array_of_blocklengths`, "stride": `(COUNT|MPI_Aint) stride`,
	"offsets": `(COUNT|MPI_Aint)\* array_of_displacements`, "starts": `COUNT\* (array_of_starts|start_array)`,
	"ingroup": `MPI_Group group1?`, "ingroup2": `MPI_Group group2`, "nranks": `int n`, "ranks": `int\* ranks`, "ranges": `int\* ranges\[3\]`,
	"newgroup": `MPI_Group\* \w+`, "*group": `MPI_Group\* group`, "newop": `MPI_Op\* op`, "*op": `MPI_Op\* op`,
}

func TestEveryRowOfTheTableFitsTheHeaders(t *testing.T) {
	t.Parallel()
	declared := map[calls.Func]bool{}
	onEach(t, withHeaders, func(t *testing.T, lib *mpitest.Library) {
		source := mpitest.Path(programs + "ring.c")
		header := lib.Compiler(t, source).Arg("-E", "-P", source).OK(t).Stdout
		for _, prototype := range regexp.MustCompile(`\bint\s+(MPI_\w+)\s*\(([^()]*)\)`).FindAllStringSubmatch(header, -1) {
			if f := calls.Lookup(prototype[1]); f != 0 {
				declared[f] = true
				checkParameters(t, f.Info(), parameters(prototype[2]))
			}
		}
	})
	mpitest.NeedProgram(t, mpitest.Tool("mpich5/bin/mpicc")) // it has all of MPI 4.1
	for _, f := range calls.All() {
		if !declared[f] {
			t.Errorf("no header declares %v", f)
		}
	}
}

var (
	spacing = strings.NewReplacer("const ", "", "MPIO_", "MPI_", " *", "* ")
	array   = regexp.MustCompile(` (\w+) ?\[\]`)
)

// parameters spells each as "TYPE NAME" or "TYPE* NAME".
func parameters(list string) []string {
	if list == "void" {
		return nil
	}
	list = strings.Join(strings.Fields(spacing.Replace(list)), " ")
	return regexp.MustCompile(` ?, ?`).Split(array.ReplaceAllString(list, "* $1"), -1)
}

func checkParameters(t *testing.T, info *calls.Info, declared []string) {
	if len(declared) != len(info.Params) {
		t.Errorf("%s takes %q, and the table has %q", info.Name, declared, info.Params)
		return
	}
	count := "int"
	if info.Has(calls.LargeCount) {
		count = "MPI_Count"
	}
	for i, roles := range info.Params {
		for role := range strings.SplitSeq(roles, ",") {
			if !regexp.MustCompile("^" + strings.ReplaceAll(declarations[role], "COUNT", count) + "$").MatchString(declared[i]) {
				t.Errorf("%s: %q cannot be its %s", info.Name, declared[i], role)
			}
		}
	}
}

func TestABIDescriptorsAgreeWithTheHeaders(t *testing.T) {
	t.Parallel()
	onEach(t, withHeaders, func(t *testing.T, lib *mpitest.Library) {
		program := lib.Compile(t, programs+"abi_check.c", mpitest.Path("shim/rank/abi.c"))
		lib.Mpirun(t, 1, program).OK(t)
	})
}
