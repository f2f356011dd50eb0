import { ChevronRight } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatAge } from '#client/formatting';
import { Link } from '../shell/router.ts';
import { formatInstant } from './format.ts';
import { Store, useStore } from './store.ts';

const CLOCK_INTERVAL_MS = 5000;
const clockTicks = new Store(0);
setInterval(() => clockTicks.set(clockTicks.get() + 1), CLOCK_INTERVAL_MS);

interface PageProps {
  readonly title: string;
  readonly parent?: { readonly label: string; readonly to: string };
  /** Shown next to the title. */
  readonly badge?: ReactNode;
  readonly description?: ReactNode;
  readonly actions?: ReactNode;
  readonly children?: ReactNode;
}

export function Page({ title, parent, badge, description, actions, children }: PageProps): ReactNode {
  return (
    <div className="page stack">
      <title>{`${title} · Kiwi Fabric`}</title>
      <header className="page-head">
        <div>
          <div className="row">
            {parent && (
              <>
                <Link to={parent.to} className="breadcrumb">
                  {parent.label}
                </Link>
                <ChevronRight className="muted" />
              </>
            )}
            <h1>{title}</h1>
            {badge}
          </div>
          {description && <div className="description">{description}</div>}
        </div>
        <div className="row">{actions}</div>
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  readonly title?: string;
  readonly actions?: ReactNode;
  readonly children: ReactNode;
}

export function Card({ title, actions, children }: CardProps): ReactNode {
  return (
    <section className="card" aria-label={title}>
      {title && (
        <div className="card-head">
          <h2>{title}</h2>
          {actions}
        </div>
      )}
      {children}
    </section>
  );
}

/** Renders `items` as label and value pairs. Omits an item whose value is falsy, except 0. */
export function DescriptionList({ items }: { items: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="description-list">
      {Object.entries(items).map(
        ([name, value]) =>
          (value || value === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function RelativeTime({ timestamp }: { timestamp: string }): ReactNode {
  useStore(clockTicks);
  return (
    <time className="muted" dateTime={timestamp} title={formatInstant(timestamp)}>
      {formatAge(timestamp, Date.now())}
    </time>
  );
}
