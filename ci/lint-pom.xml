<?xml version="1.0" encoding="UTF-8"?>
<!-- What ci/lint takes from Maven Central: the Java formatter, and the APIs that javac checks the sources against. ci/setup runs it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ckpt</groupId>
  <artifactId>lint-tools</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-clients</artifactId>
      <version>2.2.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-connector-files</artifactId>
      <version>2.2.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-table-api-java-bridge</artifactId>
      <version>2.2.0</version>
    </dependency>
    <dependency>
      <groupId>org.apache.samza</groupId>
      <artifactId>samza-core_2.12</artifactId>
      <version>1.8.0</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${ckpt.folder}</directory>
    <defaultGoal>dependency:copy-dependencies dependency:copy</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <outputDirectory>${ckpt.folder}/classpath</outputDirectory>
          <artifactItems>
            <artifactItem>
              <groupId>com.google.googlejavaformat</groupId>
              <artifactId>google-java-format</artifactId>
              <version>1.24.0</version>
              <classifier>all-deps</classifier>
              <outputDirectory>${ckpt.folder}</outputDirectory>
              <destFileName>google-java-format.jar</destFileName>
            </artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
