package settings

import "strings"

// uncarried says, for the Java pools' keys that have no setting here, why not.
var uncarried = func() map[string]string {
	reasons := map[string]string{}
	for reason, keys := range map[string]string{
		"has no meaning outside the JVM": `jmx jmx-agent-id jndi-name injectable-connection-interface
			injectable-statement-interface injectable-prepared-statement-interface injectable-callable-statement-interface
			fatal-sql-exception-wrapper-class driverClassLoader objectName logWriter createScheduler destroyScheduler
			asyncCloseConnectionEnable logDifferentThread clearFiltersEnable useLocalSessionState useOracleImplicitCache
			oracle init aop-patterns web-stat-filter jmxEnabled jmxName dataSourceJNDI useEquals useLock
			propagateInterruptState useDisposableConnectionFacade useStatementFacade registerMbeans threadFactory
			scheduledExecutor healthCheckRegistry statLogger accessToUnderlyingConnectionAllowed`,
		"has no effect in the Java pool either": `numTestsPerEvictionRun sharePreparedStatements`,
		"is not needed: the pool always does this": `logAbandoned logValidationErrors rollbackOnReturn fairQueue
			allowPoolSuspension`,
		"is not needed: waiters are served in order of arrival": `useUnfairLock`,
		"is not needed: dials are retried with a growing delay": `connectionErrorRetryAttempts
			timeBetweenConnectErrorMillis breakAfterAcquireFailure notFullTimeoutRetryCount`,
		"names Java code: use passwordFile, or Credentials in Go": `passwordCallback passwordCallbackClassName userCallback
			credentials credentialsProvider credentialsProviderClassName`,
		"names Java code: use fatalCodes, fatalMessages, or IsFatal in Go": `exceptionSorter exceptionSorterClassName
			exceptionOverride exceptionOverrideClassName`,
		"names Java code: use validationQuery": `validConnectionChecker validConnectionCheckerClassName validatorClassName`,
		"is replaced by the packages facade/admin, facade/prom and facade/otel": `stat-view-servlet metricRegistry
			metricsTrackerFactory healthCheckProperties useGlobalDataSourceStat resetStatEnable`,
		"is replaced by listeners and log/slog":                         `verbose debug-level trace dupCloseLogEnable`,
		"has no counterpart: an open transaction is always rolled back": `commitOnReturn`,
		"has no counterpart: see queryTimeout":                          `socketTimeout killWhenSocketReadTimeout transactionQueryTimeout`,
		"has no counterpart: see idleTimeout and maxLifetime":           `maxEvictableIdleTimeMillis softMinEvictableIdleTimeMillis`,
		"has no counterpart": `recently-started-threshold overload-without-refusal-lifetime onFatalErrorMaxActive
			alternateUsernameAllowed checkExecuteTime initVariants initGlobalVariants isolateInternalQueries
			keepConnectionUnderlyingTransactionIsolation proxyFilters`,
		"cannot be carried over as it stands": `autoCommit defaultAutoCommit catalog defaultCatalog schema
			poolPreparedStatements maxOpenPreparedStatements jdbcInterceptors asyncInit initExceptionThrow
			ignoreExceptionOnPreLoad initializationFailTimeout statistics-log-level timeBetweenLogStatsMillis
			dataSourceClassName dbType removeAbandonedOnBorrow removeAbandonedOnMaintenance`,
	} {
		for _, key := range strings.Fields(keys) {
			reasons[Fold(key)] = reason
		}
	}
	return reasons
}()

// Uncarried says why a Java pool's key has no setting here. It is empty for any other key.
func Uncarried(key string) string { return uncarried[Fold(key)] }
