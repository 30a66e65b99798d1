package redact

// class says what a field holds, and so what becomes of it.
type class uint8

const (
	unclassed class = iota // is dropped, and fails a test
	unstored               // only a reader sets it
	nested                 // has fields with classes of their own

	plain   // numbers, flags and MPI's functions, which stay
	fixed   // text that mpitrace picks from a list of its own or the kernel's, which stays
	product // the name or version of hardware or system software, which stays but for users and hosts within it

	user
	host // one, or several with spaces between
	job
	batchJob
	identity // a boot ID or checksum, which only has to be equal or not
	address
	lid
	device
	commName
	siteID // a hash of names
	path
	paths    // with spaces between
	source   // a path whose last name stays if it is that of a source file, unless Symbols are to go
	openFile // a path, or the description of a pipe, a socket or a child
	symbol
	settings
	prose  // a message, of which known words stay
	output // is cut down before its Run is walked
)

// classes has every exported field of every type that a trace stores, by the type's name.
var classes = map[string]map[class]string{
	"Run": {
		product: "Version", path: "Program", host: "Hosts", fixed: "DeadlineBy Signal NoOutput", nested: "Outputs",
		plain: "Start End Status Deadline SignalAt KilledOnStall",
	},
	"Output": {job: "Job", output: "Text"},
	"Pulse": {
		job: "Job", host: "Host", identity: "Boot",
		plain: "Part At Interval Snapshot JobSize Ranks Alive Quiet LongestWait Suspended Final Gathering MemoryPermille Handles " +
			"AgentPID RankPIDs Uptime Replaces",
	},
	"Host": {
		job: "Job", host: "Name", user: "User", batchJob: "BatchJob", unstored: "Taken Pulse Liveness", prose: "Problems",
		nested: "Machine Attached Placement Launch Preflight Probe Clock Setups Ranks Comms Sites Network Profile MemoryLimits Load " +
			"Suspensions",
		plain: "Part JobSize StallAfter At Continues Final",
	},
	"Machine":   {product: "CPUModel Kernel", fixed: "Arch", identity: "Boot", plain: "CPUs"},
	"Attached":  {prose: "Unreached", plain: "OtherJobs"},
	"Placement": {fixed: "Launcher", nested: "Late", plain: "Size Local Alone Scripted Searched"},
	"LateRank":  {nested: "Task", plain: "Rank PID"},
	"Task": {
		fixed: "Activity Syscall", openFile: "On", siteID: "Stack RaisedAt", prose: "NoStack NoPython",
		plain: "TID At HeldBy WaitsFor MPIFrames Watched Steady Starved Exception LeftOut",
	},
	"Launch": {
		path: "Launcher Program", paths: "Libraries", fixed: "Complaint", nested: "Unjoined",
		plain: "Waited Stalled Killed Over Absent Joined ShellStatus Status",
	},
	"UnjoinedHost":  {host: "Name", prose: "Dialing", plain: "Unresolved Reached"},
	"Preflight":     {path: "Launcher Program", host: "Origin Absent", nested: "Unreached", plain: "Took Incomplete"},
	"UnreachedHost": {host: "Name", prose: "Why"},
	"HostTest":      {prose: "Limits", identity: "LibrarySum", path: "Lacks", nested: "Rails Tests", plain: "Silent"},
	"RailAddress":   {prose: "Rail", address: "Address"},
	"PathTest":      {prose: "Rail Unopened", address: "To", nested: "Small FullSize Offloaded Bulk", plain: "Again Alone NoARP MSS Ahead"},
	"Stage":         {plain: "Size Sent Lost Dead Fastest Took Sending"},
	"ClockSample":   {plain: "At Wall"},
	"Setup":         {prose: "Library", product: "Version", fixed: "ABI", path: "Path", settings: "Settings", nested: "Transport"},
	"Transport":     {fixed: "Layer", product: "Provider BTLs"},
	"Rank": {
		path: "Program", source: "Script", fixed: "Threading",
		nested: "End Threads Requests Ledger FailedCollectives Handles Process Memory Usage Breaches Windows Samples Files",
		plain:  "Rank PID Setup Start Ready Progress Moving Finalized Checked",
	},
	"End":        {fixed: "Kind Signal", nested: "FatalError Task Fault", plain: "At Status Abrupt Later"},
	"FatalError": {prose: "Message", plain: "TID TagLimit FileLimit"},
	"Fault":      {fixed: "Signal Meaning Extension", path: "File", plain: "Code Address Limit Sender"},
	"Thread":     {nested: "Open Polling Last", plain: "ID TID Exited Since Awaits"},
	"Signature": {
		siteID: "Site", fixed: "Op", nested: "Type Patterns Group",
		plain: "Func Comm Peer PeerArg Tag Count Bytes RecvBytes RecvPeer RecvTag SendSizes RecvSizes",
	},
	"Datatype":         {fixed: "Constructor", plain: "Size Extent Blocks"},
	"Patterns":         {fixed: "Data RecvData PeerData", plain: "TargetBytes"},
	"Stride":           {plain: "First Step Count"},
	"Polling":          {nested: "Call", plain: "Count Seen"},
	"Request":          {nested: "Op", plain: "Since Place Cancelling"},
	"Op":               {nested: "Origin", plain: "Kind Begins Ends Request Peer Tag Bytes Cancelled Freed"},
	"Ledger":           {nested: "Totals Traffic Comms Rejected Uncounted", plain: "Lost Inexact Chunks"},
	"Total":            {siteID: "Site", plain: "Func Comm SizeClass Calls Polls Bytes Time"},
	"Traffic":          {plain: "Peer Messages Bytes"},
	"CommUse":          {nested: "Recent Calls Sent Received", plain: "ID Freed Collectives Sources Destinations"},
	"CallCount":        {nested: "Last", plain: "At Count"},
	"Channel":          {nested: "Last", plain: "Peer Tag Folded Messages Largest At"},
	"Rejected":         {nested: "Call", plain: "Result At"},
	"Uncounted":        {nested: "Abandoned", plain: "SendsExact ReceivesExact RequestsOpen Requests"},
	"Abandoned":        {plain: "Comm Peer TagGroup Messages"},
	"FailedCollective": {nested: "Last", plain: "After Count"},
	"Handles":          {fixed: "Kind", siteID: "Site", nested: "First Midway Peak", plain: "Func Since Live Rises"},
	"Height":           {plain: "Count CallsAgo"},
	"Process":          {fixed: "CPUs NUMANodes Handling", nested: "Tasks Children Earlier", plain: "At CPUTime RunDelay Stopped FileIO"},
	"Child":            {path: "Program", source: "Script", nested: "End Task", plain: "PID Parent"},
	"Memory":           {nested: "Series Last", plain: "Peak Limit CgroupKill HostKill Killed"},
	"MemorySample":     {plain: "At Bytes"},
	"Usage":            {fixed: "CPUs", nested: "Quota", plain: "At Age Threads CPUTime RunDelay Swapped SwapFaults Paging"},
	"CPUQuota":         {plain: "Limit Period Ranks Span Exhausted Throttled"},
	"Breach":           {fixed: "Rule", nested: "Call Other", plain: "Values Count First"},
	"WindowUse":        {nested: "Made Attached Reaches Accesses Posts", plain: "Size Unit MoreAttached"},
	"Region":           {plain: "Start Size"},
	"Reach":            {nested: "Call", plain: "Least Most First End"},
	"Access": {
		fixed: "Mode", nested: "Call Runs Knows Outlasts", plain: "Disp Stride Repeats BasicType Element Epoch Issued Completed",
	},
	"Passage":   {plain: "Comm Collectives"},
	"SampleSum": {nested: "Spot", plain: "Time Count"},
	"Spot":      {nested: "Doing", plain: "Stack"},
	"Doing":     {siteID: "Site", fixed: "State Syscall", openFile: "File", plain: "Worker In PythonLate"},
	"FileUse":   {openFile: "Path", product: "FileSystem", plain: "Reads ReadBytes Writes WrittenBytes Sleeps Synchronous"},
	"Comm":      {fixed: "Kind", commName: "Name", siteID: "Site", nested: "Members Remote", plain: "ID Parent"},
	"Site": {
		siteID: "ID Caller", source: "Module File", symbol: "Function", nested: "InlinedInto", plain: "Offset Within Line Python Unread",
	},
	"SourceLine": {symbol: "Function", source: "File", plain: "Line"},
	"Network": {
		nested: "Sources NICs Ports Neighbours Errors Flows Listeners QueuePairs Locked",
		plain:  "Start At OmittedFlows UsesRDMA RDMAMoved OmittedQueuePairs",
	},
	"NetworkSources": {prose: "NoBPF NoQueuePairs", fixed: "MissingHooks", plain: "BPF Sockets NIC RDMA QueuePairs"},
	"NIC": {
		product: "DriverVersion", address: "Addresses", fixed: "Kind Offloads", device: "Master Parent", nested: "Device",
		plain: "MTU MaxSegments",
	},
	"Device":  {device: "Name", product: "Driver Firmware", nested: "Errors", plain: "Mbps Up Changed Sent Received Heard Saturated"},
	"Counter": {product: "Name", plain: "Rise Rose Step Rises Rising First Spell Began SinceMoved"},
	"RDMAPort": {
		fixed: "State Physical LinkLayer Width Counted", lid: "LID", device: "NIC", nested: "Device",
		plain: "Ranks PacketsSent PacketsReceived Spoke Moved",
	},
	"Neighbour": {address: "Address", plain: "Failed Confirmed"},
	"Flow": {
		address: "Local Remote", prose: "Error", nested: "FlowTotals Packets",
		plain: "Rank First Last Connecting Closed Moved Heard Answered Waiting InFlight Unsent Unread Overtaken Backoff WorstBackoff " +
			"ZeroWindow MSS ReceivedMSS RTT MinRTT Unknown",
	},
	"FlowTotals":  {plain: "Acked Received Segments Retransmitted Spurious Timeouts Sending Limited LimitedBytes Queued Lossy"},
	"FlowPackets": {plain: "Sent Offloaded OffloadedBytes Largest LargestPassed Retransmitted ZeroWindows WorstRTT"},
	"Listener":    {address: "Address", plain: "Rank"},
	"QueuePair": {
		device: "Port", fixed: "Type State",
		plain: "Rank Number Remote Changed Failed First Last Closed SendPSN ReceivePSN Sent Received Spoke Heard Moved",
	},
	"LockedMemory": {plain: "Rank Limit Unlimited Hard HardUnlimited Peak"},
	"Profile":      {fixed: "Method", prose: "Why", nested: "Stacks", plain: "Interval Lost"},
	"StackNode":    {siteID: "Site", plain: "Caller"},
	"MemoryLimit":  {plain: "Bytes Cgroup Others Reached"},
	"Load":         {fixed: "Allowed", nested: "Rivals", plain: "Span PerCore Idle Stolen SwapIns Strangers"},
	"Rival":        {path: "Program", plain: "PID"},
	"Suspension":   {plain: "From To"},
	"NetworkLog":   {nested: "Events Traffic", plain: "From To Lost"},
	"NetworkEvent": {fixed: "Kind", device: "Device", address: "Local Remote", product: "Detail", plain: "At Rank Count"},
	"DeviceBytes":  {device: "Device", plain: "From To Sent Received"},
	"SampleLog":    {nested: "Stacks Spots Threads", plain: "From To"},
	"SampleSeries": {plain: "Rank TID Gaps Weights Seen"},
	"Call":         {nested: "Signature Ops", plain: "Thread Result Folded"},
}
