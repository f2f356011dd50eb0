import { ArrowUpRight, BookOpen, ListOrdered, LogOut, type LucideIcon, Menu, Monitor, Moon, Sun } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { formatCount } from '#client/formatting';
import { useSagaCounts } from '../sagas/counts.ts';
import { IconButton } from '../ui/button.tsx';
import { SegmentedControl } from '../ui/fields.tsx';
import { Badge } from '../ui/notice.tsx';
import logo from './logo.svg';
import { Link, buildUrl, usePathname } from './router.ts';
import { findSection, SECTIONS } from './sections.tsx';
import { caller, hasScope, signOut } from './session.ts';
import { applyTheme, getStoredTheme } from './theme.ts';

const SECTION_GROUPS = [...new Set(SECTIONS.map(({ group }) => group))];

export function Sidebar(): ReactNode {
  const path = usePathname();
  const [isOpen, setOpen] = useState(false);
  return (
    <header className="sidebar">
      <div className="row">
        <Link to="/" className="brand">
          <img src={logo} alt="" width={24} height={24} />
          Kiwi Fabric
        </Link>
        <IconButton label="Menu" icon={Menu} aria-expanded={isOpen} onClick={() => setOpen(!isOpen)} />
      </div>
      <nav aria-label="Sections">
        {SECTION_GROUPS.map((group) => {
          const sections = SECTIONS.filter((section) => section.group === group && hasScope(section.scope));
          if (sections.length === 0 && group !== 'Service') return undefined;
          return (
            <div key={group}>
              <div className="label">{group}</div>
              <ul onClick={() => setOpen(false)}>
                {sections.map((section) => (
                  <li key={section.path}>
                    <Link to={buildUrl(section.path)} aria-current={section === findSection(path) ? 'page' : undefined}>
                      <section.icon />
                      {section.label}
                      {section.path === 'gaps' && hasScope('saga') && <OpenGapCount />}
                    </Link>
                  </li>
                ))}
                {group === 'Service' && <ServicePages />}
              </ul>
            </div>
          );
        })}
        <Account />
      </nav>
    </header>
  );
}

function OpenGapCount(): ReactNode {
  const count = useSagaCounts('1h').data?.openGaps;
  return <span className="align-end">{count ? <Badge tone="bad">{formatCount(count)}</Badge> : undefined}</span>;
}

function ServicePages(): ReactNode {
  const renderExternalLink = (href: string, Icon: LucideIcon, label: string, title?: string): ReactNode => (
    <li>
      <a href={href} target="_blank" rel="noreferrer" title={title}>
        <Icon />
        {label}
        <ArrowUpRight className="align-end" />
      </a>
    </li>
  );
  return (
    <>
      {hasScope(caller.team === null ? 'operate' : 'admin') &&
        renderExternalLink(
          '/admin/queues',
          ListOrdered,
          'Bull Board',
          'Enter any user name, and your key as the password',
        )}
      {renderExternalLink('/docs', BookOpen, 'API reference')}
    </>
  );
}

function Account(): ReactNode {
  const [theme, setTheme] = useState(getStoredTheme);
  return (
    <div className="account">
      <div>
        <div className="truncate">
          <strong>{caller.name}</strong>
        </div>
        <div className="truncate muted">Scopes: {caller.scopes.join(', ')}</div>
        {caller.team !== null && <div className="truncate muted">Team: {caller.team}</div>}
      </div>
      <IconButton label="Sign out" icon={LogOut} onClick={signOut} />
      <SegmentedControl
        label="Theme"
        value={theme}
        onChange={(selectedTheme) => {
          applyTheme(selectedTheme);
          setTheme(selectedTheme);
        }}
        options={[
          ['light', <Sun key="light" role="img" aria-label="Light" />],
          ['system', <Monitor key="system" role="img" aria-label="System theme" />],
          ['dark', <Moon key="dark" role="img" aria-label="Dark" />],
        ]}
      />
    </div>
  );
}
