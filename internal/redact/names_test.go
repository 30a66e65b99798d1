package redact

import (
	"math/rand/v2"
	"net/netip"
	"testing"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
)

func TestWhatBecomesOfText(t *testing.T) {
	for _, c := range []struct {
		class       class
		given, want string
	}{
		{path, "/home/akhan/p4711/solver", "/home/anonA/anonB_1/anonC"},
		{path, "/opt/openmpi/4.1.5/lib/libmpi.so.40.30.5", "/opt/openmpi/4.1.5/lib/libmpi.so.40.30.5"},
		{path, "/x/spack/openmpi-4.1.5-q7akhan/lib/libfusion.so.2", "/anonA/spack/openmpi-4.1.5-anonB_1/lib/libanonC.so.2"},
		{path, "/usr/lib/openmpi/mca_btl_tcp.so", "/usr/lib/openmpi/mca_btl_tcp.so"},
		{path, "/run/user/1000/17.4", "/run/anonA/1_anonB/2_anonC"},
		{path, "mpirun.mpich", "mpirun.mpich"},
		{paths, "libhdf5.so.103 libfusion.so", "libhdf5.so.103 libanonA.so"},
		{source, "/home/akhan/mesh.f90", "/home/anonA/mesh.f90"},
		{source, "/home/akhan/lib/python3.11/site-packages/mpi4py/run.py", "/home/anonA/lib/python3.11/site-packages/mpi4py/run.py"},
		{openFile, "/scratch/out_*.h5 (deleted)", "/scratch/anonA_*.h5 (deleted)"},
		{openFile, "standard input (pipe:[77])", "standard input (pipe:[77])"},
		{openFile, "child process 9 (mesher)", "child process 9 (anonA)"},
		{device, "mlx5_0:1", "mlx5_0:1"},
		{device, "enp65s0f1np1.100", "enp65s0f1np1.100"},
		{device, "enx0c42a1b2c3d4", "anonA"},
		{host, "n1 n1.lab.example 192.168.7.9", "host1 host1.domain1 10.0.0.1"},
		{commName, "MPI_COMM_WORLD", "MPI_COMM_WORLD"},
		{commName, "ocean", "anonA"},
		{prose, "MPI_Send: MPI_ERR_TAG: invalid tag", "MPI_Send: MPI_ERR_TAG: invalid tag"},
		{prose, "write /data/x: no space left on device", "write /anonA/anonB: no space left on device"},
		{prose, "ssh: connect to host n7 port 22: Connection refused.", "ssh: connect to host anonA port 22: Connection refused."},
		{prose, "peer 172.16.3.4:5000, 172.16.3.0/24, 0c:42:a1:b2:c3:d4", "peer 10.0.0.1:5000, 10.0.0.0/24, anonA"},
		{prose, "fe80:0000:0000:0000:0e42:a1ff:feb2:c3d4 gid:fe80::e42:1 0x0c42a10300b2c3d4", "fe80::1 anonA anonB"},
		{prose, "addr:172.16.3.4:80 172.16.3.4.5000 tcp://172.16.3.4:80", "anonA:10.0.0.1:80 anonB anonC//1_anonD"},
		{prose, "^rc_x,mlx5_0:1,ib0;64k", "^rc_x,mlx5_0:1,ib0;64k"},
		{prose, "größe 密码", "anonA anonB"},
	} {
		if got := newRedactor(Options{}).text(c.given, c.class); got != c.want {
			t.Errorf("%q became %q, want %q", c.given, got, c.want)
		}
	}
}

func TestFramesKeepTheirOwners(t *testing.T) {
	places := []string{
		"secret /home/secret/secret.c:1", "secret in /secret/libsecret.so", "secret in /usr/lib/libsecret.so.1",
		"secret in /secret/software/secret/2.1-secret/lib/libsecret.so", "secret in /secret/miniconda3/envs/secret/lib/libsecret.so",
		"secret in /secret/spack-secret/secret/libsecret.so", "VecNorm in /secret/libpetsc_secret.so", "VecSecret", "H5Secret",
		"KSPSecret /secret/petsc-secret/src/secret.c:3", "Kokkos::parallel_for<Secret>", "Secret std::get<Secret>",
		"PairSecret::compute in /secret/liblammps.so.0", "opal_progress in /secret/libopen-pal.so.40", "read in /lib/libc.so.6",
		"secret /secret/lib/python3.11/site-packages/secret/secret.py:4", "secret /usr/lib/python3.11/secret.py:4", "secret /usr/include/secret/secret.h:4",
	}
	j := tracetest.New(1)
	for _, place := range places {
		j.Rank(0).Barrier().At(place)
	}
	owners := func(path string) (all []frames.Owner) {
		job := open(t, path).Jobs[0]
		index := frames.New(job, report.CodeRules{})
		for _, e := range job.Events(0).Next().Events {
			if e.Call.Func.String() == "MPI_Barrier" {
				all = append(all, index.OfSite(e.Call.Site)[0].Owner)
			}
		}
		if len(all) != len(places) {
			t.Fatalf("there are %d calls", len(all))
		}
		return all
	}
	path := j.Finalize().Write(t)
	copied, _ := copyOf(t, path, Options{Symbols: true})
	before := owners(path)
	for i, owner := range owners(copied) {
		if owner != before[i] {
			t.Errorf("the owner of %q was %d, and is %d", places[i], before[i], owner)
		}
	}
	wantText(t, string(tracetest.Decompressed(t, copied)), []string{"opal_progress", "libopen-pal.so.40"}, "secret", "Secret")
}

func TestSubnetsKeepTheirMembers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{4, 16} {
		r := newRedactor(Options{})
		var all []netip.Addr
		for range 60 {
			bytes := make([]byte, size)
			for i := range bytes {
				bytes[i] = []byte{1, 3, 200}[random.IntN(3)]
			}
			a, _ := netip.AddrFromSlice(bytes)
			all = append(all, a)
		}
		for _, a := range all {
			for bits := 16; bits <= a.BitLen(); bits += 2 {
				subnet, own := netip.PrefixFrom(a, bits).Masked(), netip.PrefixFrom(a, bits)
				subnetAlias, ownAlias := r.prefix(subnet), r.prefix(own)
				for _, b := range all {
					if alias, want := r.address(b), subnet.Contains(b); subnetAlias.Contains(alias) != want || ownAlias.Contains(alias) != want {
						t.Fatalf("%v and %v became %v and %v", subnet, b, subnetAlias, alias)
					}
				}
			}
		}
	}
}

func TestAddressesDoNotShowInTheirAliases(t *testing.T) {
	for _, given := range [][]string{{"192.168.7.8", "192.168.7.9", "172.16.0.1"}, {"130.9.200.77", "130.9.200.76", "8.8.8.8"}} {
		r := newRedactor(Options{})
		for i, want := range []string{"10.0.0.1", "10.0.0.0", "240.0.0.1"} {
			if got, _ := r.addressText(given[i]); got != want {
				t.Errorf("%s became %s, want %s", given[i], got, want)
			}
		}
	}
	octets := map[byte]bool{127: true}
	for n := range 255 {
		octets[firstOctet(n+1)] = true
	}
	if len(octets) != 256 {
		t.Errorf("255 networks share %d aliases", len(octets)-1)
	}
}
