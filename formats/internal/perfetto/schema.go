package perfetto

// Field numbers of the messages in perfetto_trace.proto that matter here. Each block is one message.

const tracePacket = 1 // Trace

const ( // TracePacket
	packetProcessTree       = 2
	packetUID               = 3
	packetClockSnapshot     = 6
	packetTimestamp         = 8
	packetSequence          = 10
	packetTrackEvent        = 11
	packetInterned          = 12
	packetFlags             = 13
	packetProfile           = 37
	packetCleared           = 41
	packetAfterLoss         = 42
	packetProcessDescriptor = 43
	packetThreadDescriptor  = 44
	packetSystemInfo        = 45
	packetZlib              = 50
	packetStreamingProfile  = 54
	packetClock             = 58
	packetDefaults          = 59
	packetTrackDescriptor   = 60
	packetModuleSymbols     = 61
	packetDeobfuscation     = 64
	packetPerfSample        = 66
	packetPID               = 79
	packetFirst             = 87
	packetMachine           = 98
	packetZstd              = 133
	packetStackSample       = 135
)

const ( // TracePacket.SequenceFlags
	flagCleared    = 1
	flagNeedsState = 2
)

const ( // TracePacketDefaults
	defaultsTrackEvent  = 11
	defaultsPerfSample  = 12
	defaultsClock       = 58
	defaultsStackSample = 100
)

const ( // InternedData
	internedNames      = 5
	internedFrames     = 6
	internedCallstacks = 7
	internedBuildIDs   = 16
	internedPathParts  = 17
	internedSources    = 18
	internedMappings   = 19
	internedSites      = 28 // unsymbolized source locations
	internedTasks      = 48
	internedExecutions = 49
	internedCounters   = 50
)

const ( // every interned entry; InternedString; Callstack; UnsymbolizedSourceLocation
	entryID         = 1
	entryText       = 2
	callstackFrames = 2
	siteMapping     = 2
	siteRelPC       = 3
)

const ( // Mapping
	mappingBuildID     = 2
	mappingStartOffset = 3
	mappingStart       = 4
	mappingEnd         = 5
	mappingLoadBias    = 6
	mappingPath        = 7
	mappingExactOffset = 8
)

const ( // Frame
	frameName    = 2
	frameMapping = 3
	frameRelPC   = 4
	frameSource  = 5
	frameLine    = 6
	frameKind    = 7
)

const ( // Frame.Kind
	kindInterpreted = 3
	kindJIT         = 4
)

const ( // ModuleSymbols; AddressSymbols; InlineCallstack; Line and InlineCallstack.Frame, which are alike
	modulePath     = 1
	moduleBuildID  = 2
	moduleEntries  = 3
	symbolsAddress = 1
	symbolsLines   = 2
	inlineFrames   = 1
	lineFunction   = 1
	lineFile       = 2
	lineNumber     = 3
)

// Fields of our own in AddressSymbols.Line, which keep functions of one name apart. Perfetto passes over them.
const (
	lineStartLine     = 2001
	lineDisambiguator = 2002
	lineColumn        = 2003
)

const ( // PerfSample
	perfCPU     = 1
	perfPID     = 2
	perfTID     = 3
	perfStack   = 4
	perfMode    = 5
	perfCount   = 6
	perfLost    = 17
	perfSkipped = 18
)

const ( // Profiling.CpuMode; PerfSample.SampleSkipReason
	modeKernel     = 1
	modeUser       = 2
	skipNotInScope = 4
)

const ( // PerfSampleDefaults; PerfEvents.Timebase; PerfEvents.Tracepoint
	perfTimebase       = 1
	timebasePeriod     = 1
	timebaseFrequency  = 2
	timebaseTracepoint = 3
	timebaseCounter    = 4
	timebaseRaw        = 5
	timebaseName       = 10
	tracepointName     = 1
)

const ( // StackSample; its TaskContext and ExecutionContext
	sampleTask            = 1
	sampleTaskID          = 2
	sampleExecution       = 3
	sampleExecutionID     = 4
	sampleInlineStack     = 5
	sampleStack           = 6
	sampleCounter         = 9
	sampleCounterID       = 10
	sampleWeight          = 11
	sampleFollowers       = 12
	sampleFollowerIDs     = 13
	sampleFollowerWeights = 14
	taskPID               = 2
	taskTID               = 3
	executionCPU          = 2
)

const ( // StackSampleDefaults; StackSample.CounterDescriptor
	stackDefaultsSource    = 1
	stackDefaultsCounter   = 2
	stackDefaultsFollowers = 3
	counterName            = 2
	counterUnit            = 3
	counterUnitText        = 4
	counterMultiplier      = 5
)

const ( // StreamingProfilePacket
	streamingStacks = 1
	streamingDeltas = 2
)

const ( // TrackEvent; ChromeMojoEventInfo
	eventDelta       = 1
	eventTrack       = 11 // in TrackEventDefaults too
	eventAbsolute    = 16
	eventMojo        = 38
	eventInlineStack = 55
	eventStack       = 56
	eventWeight      = 57
	mojoSite         = 4
)

const ( // ProfilePacket; ProcessHeapSamples; HeapSample
	profileStrings    = 1
	profileFrames     = 2
	profileCallstacks = 3
	profileMappings   = 4
	profileDumps      = 5
	profileContinued  = 6
	dumpPID           = 1
	dumpSamples       = 2
	dumpOverran       = 7
	dumpCorrupted     = 8
	dumpGuardrail     = 10
	dumpHeap          = 11
	heapStack         = 1
	heapAllocated     = 2
	heapFreed         = 3
	heapAllocations   = 5
	heapFrees         = 6
	heapPeak          = 8
	heapPeakCount     = 9
)

const ( // ProcessTree; its Process and Thread
	treeProcesses  = 1
	treeThreads    = 2
	treePID        = 1
	treeCommand    = 3
	treeTID        = 1
	treeThreadName = 2
	treeThreadPID  = 3
)

const ( // TrackDescriptor; ProcessDescriptor; ThreadDescriptor
	trackID        = 1
	trackProcess   = 3
	trackThread    = 4
	trackParent    = 5
	processPID     = 1
	processCommand = 2
	processName    = 6
	threadPID      = 1
	threadTID      = 2
	threadName     = 5
	threadTime     = 6
)

const ( // SystemInfo; Utsname
	systemUtsname  = 1
	utsnameRelease = 3
	utsnameMachine = 4
)

const ( // ClockSnapshot; its Clock
	snapshotClocks   = 1
	snapshotPrimary  = 2
	clockID          = 1
	clockTime        = 2
	clockIncremental = 3
	clockUnit        = 4
)

const ( // BuiltinClock
	realTimeClock      = 1
	monotonicClock     = 3
	bootClock          = 6
	firstSequenceClock = 64 // these belong to one sequence
	lastSequenceClock  = 127
)

// unitName names a StackSample.Unit as pprof would.
func unitName(unit uint64) string {
	switch unit {
	case unitNanoseconds:
		return "nanoseconds"
	case unitBytes:
		return "bytes"
	}
	return "count"
}

const ( // StackSample.Unit; all others count something
	unitNanoseconds = 1
	unitBytes       = 4
	unitCount       = 9
)

// perfEventName names a PerfEvents.Counter as perf does. No counter means the CPU clock.
func perfEventName(counter uint64) string {
	names := [...]string{
		"cpu-clock", "cpu-clock", "page-faults", "task-clock", "context-switches", "cpu-migrations", "minor-faults",
		"major-faults", "alignment-faults", "emulation-faults", "cycles", "instructions", "cache-references",
		"cache-misses", "branch-instructions", "branch-misses", "bus-cycles", "stalled-cycles-frontend",
		"stalled-cycles-backend", "ref-cycles", "dummy",
	}
	if counter >= uint64(len(names)) {
		return "counter"
	}
	return names[counter]
}

const ( // DeobfuscationMapping
	deobfuscationPackage = 1
	deobfuscationClasses = 3
)

const ( // ObfuscatedClass and ObfuscatedMember
	nameObfuscated    = 1
	nameOriginal      = 2
	classFields       = 3
	classMethods      = 4
	memberLines       = 3 // obfuscated_line_start; the end follows
	memberSourceLines = 5 // source_line_start, likewise
)
