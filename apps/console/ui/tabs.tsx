import { type KeyboardEvent, type ReactNode, useId } from 'react';
import { updateSearchParams, useSearchParams } from '../shell/router.ts';

export interface Tab {
  readonly id: string;
  readonly label: string;
  readonly content: ReactNode;
  /** Shown in the tab bar while this tab is active. */
  readonly actions?: ReactNode;
}

/** A tab list whose active tab is stored in the URL parameter `tab`. */
export function Tabs({ label, tabs }: { label: string; tabs: readonly Tab[] }): ReactNode {
  const prefix = useId();
  const { tab } = useSearchParams();
  const activeTab = tabs.find(({ id }) => id === tab) ?? tabs[0]!;
  const selectTab = ({ id }: Tab): void => updateSearchParams({ tab: id === tabs[0]!.id ? undefined : id });
  const onKeyDown = ({ key }: KeyboardEvent): void => {
    const offset = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!offset) return;
    const nextTab = tabs.at((tabs.indexOf(activeTab) + offset) % tabs.length)!;
    selectTab(nextTab);
    document.getElementById(prefix + nextTab.id)!.focus();
  };
  return (
    <section className="card tabs" aria-label={label}>
      <div className="tab-bar">
        <div role="tablist" aria-label={label} onKeyDown={onKeyDown}>
          {tabs.map((item) => (
            <button
              key={item.id}
              id={prefix + item.id}
              type="button"
              role="tab"
              aria-selected={item === activeTab}
              tabIndex={item === activeTab ? 0 : -1}
              onClick={() => selectTab(item)}
            >
              {item.label}
            </button>
          ))}
        </div>
        {activeTab.actions}
      </div>
      <div key={activeTab.id} role="tabpanel" aria-labelledby={prefix + activeTab.id}>
        {activeTab.content}
      </div>
    </section>
  );
}
