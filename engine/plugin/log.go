package plugin

import (
	"io"
	"log/slog"

	"github.com/go-json-experiment/json"
	"github.com/open-policy-agent/opa/v1/logging"
	"github.com/open-policy-agent/opa/v1/plugins"
	"github.com/rs/zerolog"
)

// printStartError prints an error that would end OPA in silence: OPA holds its log
// back until every plugin has started.
func printStartError(manager *plugins.Manager, err error) {
	if _, heldBack := manager.Logger().(*logging.BufferedLogger); heldBack && err != nil {
		manager.ConsoleLogger().Error("%v", err)
	}
}

// loggerOf writes Writ's log lines to OPA's log, at OPA's level.
func loggerOf(manager *plugins.Manager) zerolog.Logger {
	levels := map[logging.Level]zerolog.Level{
		logging.Error: zerolog.ErrorLevel, logging.Warn: zerolog.WarnLevel, logging.Info: zerolog.InfoLevel, logging.Debug: zerolog.DebugLevel,
	}
	return zerolog.New(opaLog{manager}).Level(levels[manager.Logger().GetLevel()])
}

type opaLog struct{ manager *plugins.Manager }

func (l opaLog) Write(line []byte) (int, error) {
	fields := map[string]any{"plugin": Name}
	if err := json.Unmarshal(line, &fields); err != nil {
		return 0, err
	}
	level, message := fields[zerolog.LevelFieldName], fields[zerolog.MessageFieldName]
	delete(fields, zerolog.LevelFieldName)
	delete(fields, zerolog.MessageFieldName)
	logger := l.manager.Logger().WithFields(fields)
	switch level {
	case zerolog.LevelDebugValue:
		logger.Debug("%v", message)
	case zerolog.LevelWarnValue:
		logger.Warn("%v", message)
	case zerolog.LevelErrorValue:
		logger.Error("%v", message)
	default:
		logger.Info("%v", message)
	}
	return len(line), nil
}

func jsonLogger(to io.Writer, level slog.Level) logging.Logger {
	levels := map[slog.Level]logging.Level{
		slog.LevelError: logging.Error, slog.LevelWarn: logging.Warn, slog.LevelInfo: logging.Info, slog.LevelDebug: logging.Debug,
	}
	return logging.NewLoggerFromSlogHandler(slog.NewJSONHandler(to, &slog.HandlerOptions{Level: level}), levels[level])
}
