interface ChannelChange {
  isListen: boolean;
  /** Absent for `UNLISTEN *`. */
  channel?: string;
}

/** The effects of SQL text on session state, which the bridge must scope to the client that sent it. */
export interface Statement {
  changesSettings: boolean;
  /** Names such as `app.tenant`, which `pg_settings` does not list. */
  customSettings: string[];
  channelChanges: ChannelChange[];
  isCopyFromStdin: boolean;
}

const STATELESS_STATEMENT: Statement = {
  changesSettings: false,
  customSettings: [],
  channelChanges: [],
  isCopyFromStdin: false,
};
const KEYWORD_PATTERN = /\b(set|reset|discard|set_config|listen|unlisten|stdin)\b/i;
const COMMENT_OR_QUOTED = /--.*|\/\*[^]*?\*\/|\bE'(?:[^'\\]|\\[^]|'')*'|'[^']*'|(\$\w*\$)[^]*?\1|"[^"]*"/gi;
const CHANGES_SETTINGS = /(?:^|;)\s*(?:set\s+(?!\s|local\b|transaction\b|constraints\b)|reset\b|discard\b)/i;
const LOCAL_SET_CONFIG = /\bset_config\s*\([^()]*,\s*true\s*\)/gi;
const CUSTOM_SETTING = /\b(?:set\s+(?:session\s+)?|set_config\s*\(\s*')(\w+(?:\.\w+)+)/gi;
const CHANNEL_CHANGE = /(?:^|;)\s*(un)?listen\b\s*(?:\*|"((?:[^"]|"")+)"|([^\s;]+))/gi;
const COPY_FROM_STDIN_PATTERN = /^\s*copy\b[^;]*\bfrom\s+stdin\b[^;]*;?\s*$/i;

export function describeStatement(sql: string): Statement {
  if (!KEYWORD_PATTERN.test(sql)) return STATELESS_STATEMENT;
  const code = sql.replace(COMMENT_OR_QUOTED, (match) => (match.startsWith('"') ? match : ' '));
  return {
    changesSettings: CHANGES_SETTINGS.test(code) || /\bset_config\b/i.test(sql.replace(LOCAL_SET_CONFIG, '')),
    customSettings: [...sql.matchAll(CUSTOM_SETTING)].map((match) => match[1]!.toLowerCase()),
    channelChanges: [...code.matchAll(CHANNEL_CHANGE)].map(([, unlistenPrefix, quotedName, unquotedName]) => ({
      isListen: !unlistenPrefix,
      channel: quotedName?.replaceAll('""', '"') ?? unquotedName?.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
    })),
    isCopyFromStdin: COPY_FROM_STDIN_PATTERN.test(code),
  };
}
