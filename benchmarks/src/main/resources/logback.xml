<configuration>
  <!-- Standard output is for the results. -->
  <appender name="errors" class="ch.qos.logback.core.ConsoleAppender">
    <target>System.err</target>
    <encoder>
      <pattern>%level %logger{0}: %msg%n</pattern>
    </encoder>
  </appender>
  <!-- It gives a trace for each connection to a primary that a benchmark has killed. -->
  <logger name="com.zaxxer.hikari" level="ERROR"/>
  <root level="WARN">
    <appender-ref ref="errors"/>
  </root>
</configuration>
