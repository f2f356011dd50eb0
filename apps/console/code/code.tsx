import { type ReactNode, useMemo } from 'react';
import { stringifyJson } from '#client';
import { formatCount } from '#client/formatting';
import { CopyButton } from '../ui/button.tsx';
import './code.css';

const MAX_VISIBLE_CHARACTERS = 50_000;

/**
 * Capture group N of each pattern is styled with class N of `TOKEN_CLASSES`. A real parser would add the editor's
 * bundle to every page.
 */
const TOKEN_PATTERNS = {
  json: /("(?:[^"\\]|\\.)*"(?=:))|("(?:[^"\\]|\\.)*")|(-?\d[\d.e+-]*)|(true|false|null)/g,
  sql: /(@\w+)|('[^']*')|\b(\d+(?:\.\d+)?)\b|\b(SELECT|TOP|DISTINCT|FROM|WHERE|(?:LEFT |RIGHT |FULL |INNER |CROSS )?JOIN|ON|AND|OR|NOT|IN|IS|NULL|AS|WITH|UNION|GROUP BY|ORDER BY|HAVING|DESC|LIMIT|CASE|WHEN|THEN|ELSE|END)\b|(--.*)|"[^"]*"|\[[^\]]*\]/gi,
};
const TOKEN_CLASSES = ['tok-propertyName', 'tok-string', 'tok-number', 'tok-keyword', 'tok-comment'];

interface CodeProps {
  readonly label: string;
  readonly text: string;
  readonly language?: keyof typeof TOKEN_PATTERNS;
}

export function Code({ label, text, language }: CodeProps): ReactNode {
  const visibleText = text.slice(0, MAX_VISIBLE_CHARACTERS);
  const content = useMemo(() => renderContent(visibleText, language), [visibleText, language]);
  return (
    <div className="code">
      <pre role="group" aria-label={label} tabIndex={0}>
        {content}
        {visibleText !== text && (
          <span className="muted">{`\n… and ${formatCount(text.length - visibleText.length)} more characters, which Copy includes.`}</span>
        )}
      </pre>
      <CopyButton label={`Copy the ${label.toLowerCase()}`} text={text} />
    </div>
  );
}

export function JsonCode({ label, value }: { label: string; value: unknown }): ReactNode {
  const text = useMemo(() => stringifyJson(value, 2), [value]);
  return <Code label={label} text={text} language="json" />;
}

/** Renders `value` as JSON under a heading, or nothing if `value` is undefined. */
export function JsonSection({ label, value }: { label: string; value: unknown }): ReactNode {
  if (value === undefined) return undefined;
  return (
    <div className="stack tight">
      <div className="label">{label}</div>
      <JsonCode label={label} value={value} />
    </div>
  );
}

function renderContent(text: string, language: CodeProps['language']): ReactNode {
  if (language !== 'json') return language ? highlightTokens(text, TOKEN_PATTERNS[language]) : text;
  // A hanging indent keeps the continuation of a wrapped line at its nesting depth.
  return text.split('\n').map((line, index) => {
    const indentWidth = Math.max(0, line.search(/\S/)) + 2;
    return (
      <span key={index} style={{ display: 'block', paddingLeft: `${indentWidth}ch`, textIndent: `-${indentWidth}ch` }}>
        {highlightTokens(line, TOKEN_PATTERNS.json)}
      </span>
    );
  });
}

function highlightTokens(text: string, pattern: RegExp): ReactNode[] {
  const parts: ReactNode[] = [];
  let consumedLength = 0;
  for (const match of text.matchAll(pattern)) {
    const tokenClass = TOKEN_CLASSES[match.findIndex((group, groupIndex) => groupIndex > 0 && group !== undefined) - 1];
    parts.push(
      text.slice(consumedLength, match.index),
      <span key={match.index} className={tokenClass}>
        {match[0]}
      </span>,
    );
    consumedLength = match.index + match[0].length;
  }
  return [...parts, text.slice(consumedLength)];
}
