package main

// commands drives dispatch, help, the man page and shell completion, in this order of listing.
// Each entry is declared in a file of its own.
func commands() []command {
	return []command{
		recordCommand(),
		execCommand,
		analyzeCommand,
		attachCommand,
		preflightCommand,
		topCommand,
		exportCommand(),
		dumpCommand,
		compareCommand,
		scalingCommand,
		fleetCommand,
		mergeCommand,
		redactCommand,
		pruneCommand,
		doctorCommand,
		completionCommand(),
		manCommand(),
		agentCommand,
		containerCommand,
		porterCommand,
		observeCommand,
		probeCommand,
		symbolizeCommand,
	}
}
