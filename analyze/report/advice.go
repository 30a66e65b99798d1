package report

// Command returns the two parts of advice that Command.With made. Any other statement is all remark.
func (s Statement) Command() (_ Command, remark Statement) {
	if len(s.values) == 2 {
		command, isCommand := s.values[0].(Command)
		if remark, isRemark := s.values[1].(Statement); isCommand && isRemark && s.pattern == command.With(remark).pattern {
			return command, remark
		}
	}
	return "", s
}
