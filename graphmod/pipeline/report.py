def write_report(workspace, runner): pass
